# An adapter for the BLAS of each device, where the machine has it, and the demo. No cmocka is needed.
openblas = dependency('openblas', required: false, include_type: 'system')
blas_libraries = openblas.found() ? {'cpu': ['openblas', openblas]} : {}
foreach gpu : gpus
  name = {'amd': 'rocblas', 'nvidia': 'cublas'}[gpu['name']]
  found = cc.find_library(name, dirs: [gpu['root'] / 'lib64', gpu['root'] / 'lib'], required: false)
  if found.found()
    flags = gpu['root'] in ['/', '/usr'] ? [] : ['-isystem' + gpu['root'] / 'include']
    flags += gpu['name'] == 'amd' ? ['-D__HIP_PLATFORM_AMD__'] : []
    blas_libraries += {
      gpu['name']: [name, declare_dependency(dependencies: [found, gpu['runtime']], compile_args: flags)],
    }
  endif
endforeach

blas_adapters = []
demos = []
foreach device, entry : blas_libraries
  needs = [devbuf_dep, entry[1]]
  adapter = declare_dependency(
    link_with: static_library(entry[0] + '-adapter', 'blas.c', entry[0] + '.c', dependencies: needs),
    include_directories: '.', dependencies: needs)
  blas_adapters += {'name': entry[0], 'device': device, 'adapter': adapter}
  demos += executable('demo-' + entry[0], source_root / 'docs/examples/demo.c', dependencies: adapter)
endforeach

run_demo = find_program('run-demo')
if not meson.is_subproject()
  run_target('demo', command: [run_demo, demos], depends: modules)
endif
