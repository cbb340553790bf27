project('erased', 'c', version: '0.3.0', meson_version: '>=1.3',
  default_options: ['buildtype=release', 'c_std=gnu11'])

python = import('python').find_installation(pure: false)
cc = meson.get_compiler('c')
# MinGW's GCC does not align the stack for the AVX registers that it spills.
if cc.get_argument_syntax() != 'gcc' or (host_machine.system() == 'windows' and cc.get_id() == 'gcc')
  error('erased needs Clang, or GCC outside Windows. On Windows, set CC to',
    '"python-zig cc -target x86_64-windows-gnu" and AR to "python-zig ar".')
endif

# Never -ffast-math: results must have the same bits at every SIMD level.
add_project_arguments(
  '-fno-math-errno', '-fno-trapping-math', '-ffp-contract=off', '-fwrapv', '-fno-strict-aliasing',
  '-DNPY_NO_DEPRECATED_API=NPY_2_3_API_VERSION', '-DNPY_TARGET_VERSION=NPY_2_3_API_VERSION',
  '-DCYTHON_CCOMPLEX=0', '-DERASED_VERSION="@0@"'.format(meson.project_version()),
  language: 'c')

subdir('erased')
