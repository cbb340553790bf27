python.install_sources(
  '__init__.py', '__init__.pxd', 'checks.py', 'context.py', 'dims.py', 'dtypes.py', 'errors.py',
  'foreign.py', 'free_extents.py', 'layout.py', 'naming.py', 'op_table.py', 'py.typed', subdir: 'erased')

foreach package : [
  'codegen', 'compiler', 'executors', 'formulas', 'fusing', 'geometry', 'graph', 'include',
  'integrations', 'ops', 'plans', 'primitives', 'products', 'program', 'tracing',
]
  install_subdir(package, install_dir: python.get_install_dir() / 'erased',
    install_tag: 'python-runtime', exclude_directories: [
      '__pycache__', 'functions/__pycache__', 'labelled/__pycache__',
      'pytorch/__pycache__', 'pytorch/rules/__pycache__', 'tiling/__pycache__'])
endforeach

op_table = files('op_table.py')
subdir('_kernels')

python.extension_module('replay',
  custom_target(input: 'integrations/pytorch/replay.pyx', output: 'replay.c', depfile: 'replay.c.dep',
    command: translate),
  dependencies: engine, override_options: 'optimization=2',
  install: true, subdir: 'erased/integrations/pytorch')
