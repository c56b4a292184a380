scaled = executable('scaled', runner_main, 'layouts.c', 'codecs.c', 'kernels.c', 'verdicts.c', 'files.c',
                    'manual.c', dependencies: [test_runner, test_model])
foreach device : test_devices
  test('scaled', scaled, suite: device, depends: modules, timeout: 300,
       env: {'DEVBUF_TEST_DEVICE': device})
endforeach
simulated += {'name': 'scaled', 'program': scaled}

foreach gpu : gpus
  if gpu['name'] != 'nvidia'
    continue
  endif
  cublaslt = declare_dependency(
    dependencies: [gpu['runtime'], cc.find_library('cublasLt', required: false,
                                                   dirs: [gpu['root'] / 'lib64', gpu['root'] / 'lib'])],
    compile_args: gpu['root'] in ['/', '/usr'] ? [] : ['-isystem' + gpu['root'] / 'include'])
  # The last of its modes of scaling came with CUDA 12.9.
  if cc.has_header_symbol('cublasLt.h', 'CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F', dependencies: cublaslt)
    test('cublaslt', executable('cublaslt', runner_main, 'cublaslt.c', dependencies: [test_runner, cublaslt]),
         suite: ['blas', 'nvidia'], depends: modules, timeout: 300, env: {'DEVBUF_TEST_DEVICE': 'nvidia'})
  endif
endforeach
