if not gtest.found()
  subdir_done()
endif

# The tests are compiled once, and the routines once for each device.
dropin_tests = static_library('dropin', 'buffers.cpp', 'checks.cpp', 'ck.cpp', 'main.cpp',
                              dependencies: [devbuf_dep, gtest])
routines = files('routines.cpp')
foreach target : [{'name': 'cpu'}] + gpus
  name = target['name']
  program = executable('dropin-' + name, name == 'cpu' ? routines : target['compile'].process(routines),
                       link_whole: dropin_tests, link_language: 'cpp',
                       dependencies: [test_support, gtest, libdl, target.get('runtime', [])])
  # Some tests ask for more memory than any machine has.
  test('dropin-' + name, program, suite: name, depends: modules, timeout: 120,
       env: {'DEVBUF_TEST_DEVICE': name, 'ASAN_OPTIONS': 'allocator_may_return_null=1'})
  if name == 'amd'
    simulated += {'name': 'dropin', 'program': program, 'kernels': routines}
  endif
endforeach
