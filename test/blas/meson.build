foreach name : ['reference', 'bound', 'doubts', 'product', 'checksums']
  program = executable('gemm-' + name, name + '.c', runner_main, dependencies: test_runner)
  foreach device : test_devices
    test('gemm-' + name, program, suite: ['blas', device], depends: modules, timeout: 300,
         env: {'DEVBUF_TEST_DEVICE': device})
  endforeach
  simulated += {'name': 'gemm-' + name, 'program': program}
endforeach

foreach blas : blas_adapters
  program = executable('blas-' + blas['name'], 'suite.c', dependencies: [blas['adapter'], test_support])
  test(blas['name'], program, suite: ['blas', blas['device']], depends: modules, timeout: 600,
       env: {'DEVBUF_TEST_DEVICE': blas['device']})
  routines = executable('routines-' + blas['name'], 'routines.c', runner_main,
                        dependencies: [blas['adapter'], test_runner])
  test(blas['name'] + '-routines', routines, suite: ['blas', blas['device']], depends: modules,
       timeout: 600, env: {'DEVBUF_TEST_DEVICE': blas['device']})
endforeach

if openblas.found()
  test('demo', run_demo, args: demos, suite: ['blas', 'cpu'], depends: modules, timeout: 300,
       env: {'DEVBUF_DEVICE': 'cpu'})
endif
