levels = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  foreach level, args : {'x86_64_v3': [], 'x86_64_v4': ['-mprefer-vector-width=512']}
    spellings = ['-march=' + level.replace('_', '-'), '-march=' + level]  # the second is zig's
    levels += {level: cc.first_supported_argument(spellings) + args}
  endforeach
endif
# With -Dlevels=native, only the best level that the building machine has.
wanted = get_option('levels') == 'baseline' ? ['baseline'] : levels.keys()
if get_option('levels') == 'native'
  detect = '#include "processor.h"\nint main(void) { return simd_rank(0); }'
  rank = cc.run(detect, include_directories: include_directories('../runtime'))
  wanted = [wanted[rank.returncode()]]
endif

# Wrappers pass constants to inline loops, which specialise only if they are really inlined.
loop_args = ['-DCYTHON_INLINE=inline __attribute__((always_inline, unused))']
# `|` between conditions is deliberate: a branch stops the vectoriser.
loop_args += cc.get_supported_arguments('-Wno-bitwise-instead-of-logical')
unroll = cc.get_supported_arguments('-funroll-loops', '--param=max-unroll-times=2')
unroll_more = cc.get_supported_arguments('-funroll-loops', '--param=max-unroll-times=4')
# GCC would make a loop that only copies into a memcpy, which is slow for some alignments.
no_memcpy = cc.get_supported_arguments('-fno-tree-loop-distribute-patterns')
# A product's sums stay in registers only if every loop over them is unrolled.
peel = cc.get_supported_arguments('--param=max-completely-peeled-insns=4000')
tuning_args = {
  'arithmetic': unroll_more + no_memcpy,
  'convert': unroll_more,
  'index': cc.get_supported_arguments('--param=max-completely-peel-times=4'),  # as for reduce
  'dot': peel,
  'matrix': peel,
  'matrix_extensions': peel + ['-mavx512vnni', '-mavx512bf16'],
  'matrix_quads': peel + cc.first_supported_argument(  # the second is zig's
    '-march=armv8.2-a+dotprod', '-mcpu=generic+dotprod'),
  'move': unroll,
  # Long chains of dependent operations run faster when neighbouring vectors are interleaved.
  'maths': cc.get_supported_arguments(
    '-funroll-loops', '--param=max-unroll-times=4', '--param=max-unrolled-insns=400',
    '--param=max-average-unrolled-insns=400', '-fschedule-insns', '-fsched-pressure'),
  # Not unrolled, and with no epilogue loop of narrower vectors.
  'lean_maths': cc.get_supported_arguments(
    '--param=vect-epilogues-nomask=0', '-fschedule-insns', '-fsched-pressure'),
  # GCC would unroll a loop over one vector's lanes before vectorising it.
  'reduce': cc.get_supported_arguments('--param=max-completely-peel-times=2') + no_memcpy,
}
unrolled = ['arithmetic', 'convert', 'maths', 'move']
foreach name, template : {
  'arithmetic': 'elementwise/ops', 'maths': 'elementwise/ops', 'lean_maths': 'elementwise/ops',
  'convert': 'elementwise/convert', 'index': 'index/index',
  'move': 'move/move', 'reduce': 'reduce/reduce', 'dot': 'dot/dot', 'sort': 'sort/sort',
  'matrix': 'dot/matrix', 'matrix_extensions': 'dot/matrix', 'matrix_quads': 'dot/matrix',
  'lookups_float32': 'maths/lookups', 'lookups_float64': 'maths/lookups',
}
  if name == 'matrix_quads' and host_machine.cpu_family() != 'aarch64'
    continue
  endif
  stamped = custom_target(input: template + '.pyx.in', output: name + '.pyx',
    command: [build_python, files('stamp.py'), '@INPUT@', '@OUTPUT@'],
    depend_files: [op_table, files('maths/polynomials.toml', 'maths/lookups.toml')])
  source = custom_target(input: stamped, output: name + '.c', depfile: name + '.c.dep',
    command: [translate, '-I', meson.current_source_dir(),
              '--module-name', package + '.loops.' + name])
  foreach level : name.startswith('lookups') or name.endswith('extensions') ? ['x86_64_v4'] : wanted
    module = name + '_' + level
    # Only CPUs from before 2013 run x86-64's baseline, so it is not worth unrolling.
    is_old = level == 'baseline' and levels.keys().length() > 1 and name in unrolled
    if level in wanted
      python.extension_module(module, source, dependencies: engine,
        c_args: [loop_args, is_old ? [] : tuning_args.get(name, []), levels[level],
                 '-DPyInit_@0@=PyInit_@1@'.format(name, module)],
        install: true, subdir: 'erased/_kernels/loops')
    endif
  endforeach
endforeach
python.install_sources('__init__.py', subdir: 'erased/_kernels/loops')
