package = 'erased._kernels'
directives = ','.join(
  'language_level=3', 'wraparound=False', 'cdivision=True', 'initializedcheck=False',
  'infer_types=True', 'auto_pickle=False',
  'boundscheck=@0@'.format(get_option('boundscheck') ? 'True' : 'False'))
build_python = meson.is_cross_build() ? find_program('python3', native: true) : python
cython = [build_python, '-m', 'cython', '-X', directives]
translate = [cython, '--depfile', '-I', meson.project_source_root(), '@INPUT@', '-o', '@OUTPUT@']

numpy_headers = run_command(python, '-c', 'import numpy; print(numpy.get_include())', check: true)
engine = declare_dependency(
  compile_args: ['-isystem', numpy_headers.stdout().strip()],
  include_directories: include_directories('.', 'loops', '../include'),
  dependencies: [dependency('threads'), cc.find_library('m')])

# One copy of Cython's memoryview support serves every module.
sources = {'_shared': custom_target(output: '_shared.c',
  command: [cython, '--generate-shared=@OUTPUT@'])}
foreach name : [
  'argreduce', 'arrays', 'blocks', 'bytecode', 'cache', 'callback', 'caller', 'capi', 'context',
  'direct', 'dispatch', 'dlpack', 'dot', 'elementwise', 'elementwise_planner', 'float_mode', 'fold',
  'index', 'indices',
  'interleave', 'layout', 'machine', 'move', 'move_planner', 'nest', 'plan', 'pool', 'reduce',
  'reduce_tiles', 'scan', 'shuffle', 'slab', 'step', 'tables', 'tiled_copy',
]
  sources += {name: custom_target(input: name + '.pyx', output: name + '.c',
    depfile: name + '.c.dep', command: [translate, '--shared', package + '._shared'])}
endforeach
foreach name, source : sources
  python.extension_module(name, source, dependencies: engine, override_options: 'optimization=2',
    install: true, subdir: 'erased/_kernels')
endforeach
python.install_sources('__init__.py', subdir: 'erased/_kernels')
foreach name : sources.keys()
  if import('fs').exists(name + '.pyi')
    python.install_sources(name + '.pyi', subdir: 'erased/_kernels')
  endif
endforeach

subdir('loops')
