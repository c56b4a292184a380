kernel_models = declare_dependency(
  link_with: static_library('kernel-models', 'arithmetic.c', 'data.c', 'kernels.c',
                            dependencies: test_runner),
  dependencies: test_runner)
campaign = executable('reference-campaign', 'campaign.c', dependencies: kernel_models)

foreach device : test_devices
  test('reference-campaign', campaign, args: '3000', suite: device, depends: modules, timeout: 600,
       env: {'DEVBUF_TEST_DEVICE': device})
endforeach
simulated += {'name': 'reference-campaign', 'program': campaign, 'args': '66'}
