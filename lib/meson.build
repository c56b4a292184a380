library_sources = files(
  'buffer.c', 'bytes.c', 'check.c', 'chunk.c', 'compare.c', 'copy.c', 'device.c', 'digest.c',
  'expect.c', 'fill.c', 'layout.c', 'module.c', 'norm.c', 'operation.c', 'overlap.c', 'pattern.c',
  'placement.c', 'plan.c', 'pool.c', 'recipe.c', 'report.c', 'report_text.c', 'status.c',
  'storage.c', 'text.c', 'tolerance.c', 'transfer.c', 'type.c', 'view.c', 'zones.c',
  'cpu/backend.c', 'cpu/compare.c', 'cpu/copy.c', 'cpu/digest.c', 'cpu/fill.c', 'cpu/norm.c', 'cpu/parallel.c',
  'cpu/philox.c', 'cpu/tiles.c', 'cpu/zones.c',
)
library_dependencies = [libm, threads, dependency('dl')]
subdir('file')
subdir('gemm')

# Hidden visibility misses GCC's function clones, static runtimes and C++ templates.
only_public_symbols = '-Wl,--version-script=' + source_root / 'package/exports.map'

libdevbuf = shared_library('devbuf', library_sources,
                           c_args: ['-DDEVBUF_VERSION="@0@"'.format(meson.project_version()),
                                    '-fno-math-errno', '-fno-trapping-math', '-fopenmp-simd'],
                           include_directories: public_include,
                           dependencies: library_dependencies,
                           gnu_symbol_visibility: 'hidden',
                           link_args: ['-Wl,-z,nodelete', # its threads outlive dlclose
                                       only_public_symbols],
                           version: meson.project_version(), install: true)

devbuf_dep = declare_dependency(link_with: libdevbuf, include_directories: public_include,
                                dependencies: libm)
meson.override_dependency('devbuf', devbuf_dep)

# The library loads these from its own directory.
modules = []
foreach gpu : gpus
  objects = gpu['compile'].process(device_sources, extra_args: [
    '-DDEVBUF_VERSION="@0@"'.format(meson.project_version()),
    '-DDEVBUF_VENDOR="@0@"'.format(gpu['name']),
    '-DDEVBUF_ARCHITECTURES="@0@"'.format(' '.join(gpu['architectures'])),
  ])
  modules += shared_library('devbuf-' + gpu['name'], objects,
                            dependencies: [gpu['runtime'], gpu['driver']], link_language: 'cpp',
                            link_args: only_public_symbols,
                            install: true, install_rpath: gpu['name'] == 'amd' ? gpu['root'] / 'lib' : '')
endforeach
