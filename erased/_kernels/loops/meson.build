levels = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  levels += {'x86_64_v3': ['-march=x86-64-v3']}
endif

# Wrappers pass constants to inline loops, which specialise only if they are really inlined.
loop_args = ['-DCYTHON_INLINE=inline __attribute__((always_inline, unused))']
# `|` between conditions is deliberate: a branch stops the vectoriser.
loop_args += cc.get_supported_arguments('-Wno-bitwise-instead-of-logical')
unroll = cc.get_supported_arguments('-funroll-loops', '--param=max-unroll-times=2')
unroll_more = cc.get_supported_arguments('-funroll-loops', '--param=max-unroll-times=4')
# GCC would make a loop that only copies into a memcpy, which is slow for some alignments.
no_memcpy = cc.get_supported_arguments('-fno-tree-loop-distribute-patterns')
tuning_args = {
  'arithmetic': unroll_more + no_memcpy,
  'chains': unroll_more,
  'convert': unroll_more,
  'index': cc.get_supported_arguments('--param=max-completely-peel-times=4'),  # as for reduce
  'dot': cc.get_supported_arguments('--param=max-completely-peel-times=4'),
  'move': unroll,
  # Long chains of dependent operations run faster when neighbouring vectors are interleaved.
  'maths': cc.get_supported_arguments(
    '-funroll-loops', '--param=max-unroll-times=4', '--param=max-unrolled-insns=400',
    '--param=max-average-unrolled-insns=400', '-fschedule-insns', '-fsched-pressure'),
  # GCC would unroll a loop over one vector's lanes before vectorising it.
  'reduce': cc.get_supported_arguments('--param=max-completely-peel-times=2') + no_memcpy,
}

foreach name, template : {
  'arithmetic': 'elementwise/ops', 'maths': 'elementwise/ops', 'chains': 'elementwise/chains',
  'convert': 'elementwise/convert', 'index': 'index/index', 'move': 'move/move',
  'reduce': 'reduce/reduce', 'dot': 'dot/dot',
}
  stamped = custom_target(input: template + '.pyx.in', output: name + '.pyx',
    command: [build_python, files('stamp.py'), '@INPUT@', '@OUTPUT@'],
    depend_files: [op_table, files('maths/polynomials.toml')])
  source = custom_target(input: stamped, output: name + '.c', depfile: name + '.c.dep',
    command: [translate, '-I', meson.current_source_dir(),
              '--module-name', package + '.loops.' + name])
  foreach level, flags : levels
    module = name + '_' + level
    # GCC fuses complex multiplies whatever -ffp-contract says, so exact loops get no FMA.
    exact = flags.length() > 0 and name != 'maths' ? ['-mno-fma'] : []
    python.extension_module(module, source, dependencies: engine,
      c_args: [loop_args, tuning_args.get(name, []), flags, exact,
               '-DPyInit_@0@=PyInit_@1@'.format(name, module)],
      install: true, subdir: 'erased/_kernels/loops')
  endforeach
endforeach
python.install_sources('__init__.py', subdir: 'erased/_kernels/loops')
