package = 'erased._kernels'
directives = ','.join(
  'language_level=3', 'wraparound=False', 'cdivision=True', 'initializedcheck=False',
  'infer_types=True', 'auto_pickle=False', 'freethreading_compatible=True',
  'boundscheck=@0@'.format(get_option('boundscheck') ? 'True' : 'False'))
build_python = meson.is_cross_build() ? find_program('python3', native: true) : python
# Cython is an eighth quicker without the cycle collector.
start_cython = 'import gc, runpy; gc.disable(); runpy.run_module("cython", run_name="__main__")'
cython = [build_python, '-c', start_cython, '-X', directives]
translate = [cython, '--depfile', '-I', meson.project_source_root(), '@INPUT@', '-o', '@OUTPUT@']

numpy_headers = run_command(python, '-c', 'import numpy; print(numpy.get_include())', check: true)
engine = declare_dependency(
  compile_args: ['-isystem', numpy_headers.stdout().strip()],
  include_directories: include_directories('runtime', 'loops', '../include'),
  dependencies: cc.find_library('m'))

system = static_library('system', 'runtime/system.c', gnu_symbol_visibility: 'hidden',
  dependencies: dependency('threads'))

# One copy of Cython's memoryview support serves every module.
python.extension_module('_shared',
  custom_target(output: '_shared.c', command: [cython, '--generate-shared=@OUTPUT@']),
  dependencies: engine, override_options: 'optimization=2',
  install: true, subdir: 'erased/_kernels')
python.install_sources('__init__.py', 'runtime/cpus.py', 'python/overlap.py', 'python/uninit.py',
  preserve_path: true, subdir: 'erased/_kernels')

foreach folder, names : {
  'runtime': [
    'context', 'evaluation', 'extent', 'float_mode', 'machine', 'nest', 'pool', 'step', 'step_list',
    'tables', 'tile_loops', 'view',
  ],
  'move': ['interleave', 'move_planner', 'move_step', 'move_writing', 'packer', 'shuffle', 'tiled_copy'],
  'elementwise': [
    'bytecode', 'elementwise_planner', 'elementwise_step', 'feed', 'gaps', 'machine_code',
  ],
  'reduce': ['argreduce', 'fold', 'fused_fold', 'reduce_step', 'reduce_tiles', 'scan'],
  'sort': ['network_step', 'partition_step', 'sort_planner'],
  'index': ['index_step', 'indices'],
  'dot': [
    'contraction', 'matrix_choice', 'matrix_step', 'matrix_tiles', 'panels', 'product_planner',
    'product_step', 'product_tiles', 'short_product', 'small_matrices', 'vectorisation',
  ],
  'python': [
    'arena', 'arrays', 'binder', 'cache', 'callback', 'capi', 'direct', 'dispatch', 'dlpack',
    'free_capi', 'layout', 'op_function', 'plan', 'recorder',
  ],
  'fusing': [
    'attributes', 'blocks', 'caller', 'calls', 'compress', 'entries', 'finalizers', 'geometry',
    'guard', 'iteration', 'ledger', 'masks', 'numpy_calls', 'operators', 'record', 'replay', 'rules',
    'segment', 'signature', 'strict_caller', 'tape', 'template', 'thread', 'twins',
  ],
}
  installed = 'erased/_kernels' / folder
  python.install_sources(folder / '__init__.py', subdir: installed)
  foreach name : names
    source = custom_target(input: folder / name + '.pyx', output: name + '.c',
      depfile: name + '.c.dep', command: [translate, '--shared', package + '._shared'])
    python.extension_module(name, source, dependencies: engine, link_with: system,
      override_options: 'optimization=2',
      # Only a type that is made from a spec can say that its module is `erased`.
      c_args: name in ['context', 'layout', 'plan'] ? ['-DCYTHON_USE_TYPE_SPECS=1'] : [],
      install: true, subdir: installed)
    if import('fs').exists(folder / name + '.pyi')
      python.install_sources(folder / name + '.pyi', subdir: installed)
    endif
  endforeach
endforeach

subdir('loops')
