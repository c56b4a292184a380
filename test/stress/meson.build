threads_test = executable('stress-threads', 'threads.c', dependencies: test_runner)
memory_test = executable('stress-memory', 'memory.c', dependencies: test_runner)
foreach name : test_devices
  on_device = {'env': {'DEVBUF_TEST_DEVICE': name}, 'depends': modules, 'timeout': 600}
  test('stress-threads-' + name, threads_test, suite: name == 'cpu' ? [name, 'threads'] : name,
       kwargs: on_device)
  test('stress-memory-' + name, memory_test, args: '-huge_*', suite: name,
       is_parallel: name == 'cpu', kwargs: on_device)
  test('stress-huge-' + name, memory_test, args: 'huge_*', suite: [name, 'huge'],
       is_parallel: false, kwargs: on_device)
endforeach

wrapped = ['malloc', 'calloc', 'realloc', 'aligned_alloc', 'free', 'mmap64', 'munmap', 'load_backend']
injected = {'objects': libdevbuf.extract_all_objects(recursive: true),
            'link_args': '-Wl,--wrap=' + ',--wrap='.join(wrapped),
            'include_directories': library_include,
            'dependencies': [test_runner, library_dependencies]}
test('stress-failures',
     executable('stress-failures', 'failures.c', 'inject.c', c_args: '-fopenmp-simd',
                kwargs: injected),
     suite: 'cpu', timeout: 300)

mock_runtime = shared_library('mock-runtime', 'mock_runtime.c')
mock_module = shared_module('mock-module', 'mock_module.c', link_with: mock_runtime,
                            c_args: '-fopenmp-simd', include_directories: library_include)
test('stress-loading', executable('stress-loading', 'loading.c', dependencies: test_runner),
     env: {'LIBRARY': libdevbuf.full_path(), 'MOCK_MODULE': mock_module.full_path(),
           'MOCK_RUNTIME': mock_runtime.full_path()},
     suite: 'cpu', depends: mock_module)
