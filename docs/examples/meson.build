first_tests = {'first_test': ['first_test.c', cmocka], 'first_gtest': ['first_gtest.cpp', gtest]}
foreach name, build : first_tests
  if build[1].found()
    test(name, executable(name, build[0], dependencies: [devbuf_dep, build[1]]),
         suite: 'cpu', env: {'DEVBUF_DEVICE': 'cpu'})
  endif
endforeach
