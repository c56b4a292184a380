project('devbuf', 'c', 'cpp',
        version: '0.2.0', license: 'MIT', meson_version: '>=0.61',
        default_options: ['c_std=c11', 'cpp_std=c++17', 'warning_level=2', 'buildtype=release'])

cc = meson.get_compiler('c')
fs = import('fs')

# Fused multiply-adds would make the bits depend on the compiler.
add_project_arguments('-D_GNU_SOURCE', '-ffp-contract=off', '-Wshadow',
                      '-Wno-missing-field-initializers', language: ['c', 'cpp'])

public_include = include_directories('include')
libm = cc.find_library('m')
libdl = cc.find_library('dl')
threads = dependency('threads')

# A sanitizer's runtime cannot be loaded into an interpreter that was built without it.
python_option = get_option('python').disable_auto_if(meson.is_subproject() or
                                                     get_option('b_sanitize') != 'none')
interpreter = import('python').find_installation('python3', required: python_option)

# A wheel has all that it runs in the package's own directory, and nothing for C programs.
is_wheel = get_option('wheel')
in_package = is_wheel ? {'install_dir': interpreter.get_install_dir(pure: false, subdir: 'devbuf')} : {}
beside_library = is_wheel ? ['-Wl,-rpath,$ORIGIN'] : []

subdir('device')
subdir('lib')
subdir('tools/devbuf')
subdir('python')
if is_wheel
  subdir_done()
endif
install_man('tools/devbuf/devbuf.1')
subdir('package')
subdir('test/blas/library')

cmocka = dependency('cmocka', required: get_option('tests').disable_auto_if(meson.is_subproject()))
if cmocka.found()
  subdir('test')
  subdir('docs/examples')
endif
if get_option('bench')
  subdir('bench')
endif
