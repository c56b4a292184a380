# These call a backend directly, so they take the library's objects for its hidden names.
backend_test = executable('backend-jobs', 'jobs.c', c_args: '-fopenmp-simd',
                          objects: libdevbuf.extract_all_objects(recursive: true),
                          include_directories: [library_include, '../support'],
                          dependencies: [cmocka, library_dependencies])
test('backend-jobs', backend_test, suite: 'cpu', env: {'DEVBUF_THREADS': '3'}, timeout: 300)
foreach k : range(gpus.length())
  test('backend-jobs', backend_test, args: modules[k], suite: gpus[k]['name'], timeout: 300)
endforeach
if 'amd' in test_devices
  simulated += {'name': 'backend-jobs', 'program': backend_test, 'args': modules[0]}
endif
