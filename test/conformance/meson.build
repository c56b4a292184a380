conformance = executable(
  'conformance',
  runner_main,
  'devices.c', 'buffers.c', 'layouts.c', 'views.c', 'reports.c', 'codecs.c', 'patterns.c',
  'distributions.c', 'structures.c', 'fragments.c', 'properties.c', 'property_compare.c', 'sizes.c',
  'alignments.c', 'large_reports.c', 'vectors.c', 'special_values.c', 'split_fills.c', 'margins.c',
  'scaled.c',
  dependencies: test_model)

foreach device : test_devices
  # One test asks for more memory than any machine has.
  options = {'DEVBUF_TEST_DEVICE': device, 'ASAN_OPTIONS': 'allocator_may_return_null=1'}
  test('conformance', conformance, args: '-huge_*', suite: device, env: options,
       depends: modules, timeout: 900)
  if get_option('b_sanitize') == 'none'
    test('conformance-huge', conformance, args: 'huge_*', suite: device, env: options,
         depends: modules, timeout: 900, is_parallel: false)
  endif
endforeach
simulated += {'name': 'conformance', 'program': conformance, 'args': '-huge_*'}

foreach language, standard : {'c': ['-xc', '-std=c11'], 'cpp': ['-xc++', '-std=c++17']}
  test('fragment-misuse-' + language, find_program('misuse'),
       args: [meson.get_compiler(language).cmd_array(), standard, '-I' + source_root / 'include'],
       timeout: 120)
endforeach

foreach gpu : gpus
  example = executable('fragments-' + gpu['name'],
                       gpu['compile'].process(files('../../docs/examples/fragments.hip')),
                       dependencies: [devbuf_dep, gpu['runtime']])
  test('fragments-example', example, args: gpu['name'], suite: gpu['name'], depends: modules)
endforeach
