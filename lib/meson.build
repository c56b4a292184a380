library_sources = files('status.c')
library_dependencies = [libm, threads, dependency('dl')]
subdir('file')
subdir('gemm')

libdevbuf = shared_library('devbuf', library_sources,
                           c_args: ['-DDEVBUF_VERSION="@0@"'.format(meson.project_version()),
                                    '-fno-math-errno', '-fno-trapping-math'],
                           include_directories: public_include,
                           dependencies: library_dependencies,
                           gnu_symbol_visibility: 'hidden',
                           version: meson.project_version(), install: true)

devbuf_dep = declare_dependency(link_with: libdevbuf, include_directories: public_include,
                                dependencies: libm)
meson.override_dependency('devbuf', devbuf_dep)

# The library loads these from its own directory.
modules = []
