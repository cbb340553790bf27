levels = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  levels += {'x86_64_v3': ['-march=x86-64-v3']}
endif

# Wrappers pass constants to inline loops, which specialise only if they are really inlined.
loop_args = ['-DCYTHON_INLINE=inline __attribute__((always_inline))']
# GCC would unroll a loop over one vector's lanes before its vectoriser saw it.
lane_args = cc.get_supported_arguments('--param=max-completely-peel-times=2')

foreach name, template : {
  'arithmetic': 'ops', 'maths': 'ops', 'convert': 'convert', 'index': 'index', 'move': 'move',
  'reduce': 'reduce',
}
  stamped = custom_target(input: template + '.pyx.in', output: name + '.pyx',
    command: [python, files('stamp.py'), '@INPUT@', '@OUTPUT@'], depend_files: op_table)
  source = custom_target(input: stamped, output: name + '.c', depfile: name + '.c.dep',
    command: [translate, '-I', meson.current_source_dir(),
              '--module-name', package + '.loops.' + name])
  foreach level, flags : levels
    module = name + '_' + level
    # GCC fuses complex multiplies whatever -ffp-contract says, so exact loops get no FMA.
    exact = flags.length() > 0 and name != 'maths' ? ['-mno-fma'] : []
    python.extension_module(module, source, dependencies: engine,
      c_args: [loop_args, name == 'reduce' ? lane_args : [], flags, exact,
               '-DPyInit_@0@=PyInit_@1@'.format(name, module)],
      install: true, subdir: 'erased/_kernels/loops')
  endforeach
endforeach
python.install_sources('__init__.py', subdir: 'erased/_kernels/loops')
