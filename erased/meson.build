python.install_sources(
  '__init__.py', '__init__.pxd', '_cpus.py', '_threadpoolctl.py',
  'context.py', 'dtypes.py', 'elementwise.py', 'errors.py', 'foreign.py', 'layout.py', 'overlap.py',
  'py.typed',
  subdir: 'erased')

foreach package : ['executors', 'graph', 'include', 'ops', 'plans', 'program']
  install_subdir(package, install_dir: python.get_install_dir() / 'erased',
    install_tag: 'python-runtime', exclude_directories: '__pycache__')
endforeach

op_table = files('elementwise.py')
subdir('_kernels')
