project('devbuf', 'c', 'cpp',
        version: '0.1.0', license: 'MIT', meson_version: '>=0.61',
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

subdir('device')
subdir('lib')
subdir('tools/devbuf')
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
