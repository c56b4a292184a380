first_tests = {'first_test': ['first_test.c', cmocka], 'first_gtest': ['first_gtest.cpp', gtest],
               'syrk_cases': ['syrk_cases.cpp', gtest]}
foreach name, build : first_tests
  if build[1].found()
    test(name, executable(name, build[0], dependencies: [devbuf_dep, build[1]]),
         suite: 'cpu', env: {'DEVBUF_DEVICE': 'cpu'})
  endif
endforeach

foreach gpu : gpus
  name = gpu['name']
  example = executable('first_case-' + name, gpu['compile'].process('first_case.hip'),
                       dependencies: [devbuf_dep, cmocka, gpu['runtime']])
  test('first_case', example, suite: name, env: {'DEVBUF_DEVICE': name}, depends: modules)
endforeach
