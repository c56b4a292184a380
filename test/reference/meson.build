kernel_models = declare_dependency(
  link_with: static_library('kernel-models', 'arithmetic.c', 'data.c', 'kernels.c',
                            dependencies: test_runner),
  dependencies: test_runner)
campaign = executable('reference-campaign', 'campaign.c', dependencies: kernel_models)

references = executable('references', runner_main, 'primitives.c', 'lifetimes.c', 'formulas.c',
                        'verdicts.c', 'screens.c', 'chains.c', 'nearly_right.c', 'dumps.c',
                        'manual.c', dependencies: kernel_models)
reference_options = {'DEVBUF_COMMAND': devbuf_command.full_path()}

foreach device : test_devices
  test('references', references, suite: device, depends: [modules, devbuf_command], timeout: 600,
       env: reference_options + {'DEVBUF_TEST_DEVICE': device})
  test('reference-campaign', campaign, args: '3000', suite: device, depends: modules, timeout: 600,
       env: {'DEVBUF_TEST_DEVICE': device})
endforeach
simulated += {'name': 'references', 'program': references, 'args': ['-large_*', '-dump_*']}
simulated += {'name': 'reference-campaign', 'program': campaign, 'args': '66'}

if gtest.found()
  test('references-gtest', executable('references-gtest', 'assertions.cpp', dependencies: [devbuf_dep, gtest]),
       suite: 'cpu', env: {'DEVBUF_DEVICE': 'cpu'})
endif
