gtest = dependency('gtest', required: get_option('tests'))

# The tests are compiled once, and the kernels once for each device.
harness_tests = static_library(
  'harness', 'coverage.c', 'damage.c', 'default_tolerance.c',
  'doubts.c', 'float_mode.c', 'frozen.c', 'gallery.c',
  'generators.c', 'lifetimes.c', 'manual.c', 'norms.c', 'own_writes.c', 'pages.c', 'ranges.c',
  'raw_bytes.c', 'reports.c', 'rules.c', 'streams.c', 'unwritten.c',
  dependencies: [test_runner, libm])

foreach target : [{'name': 'cpu'}] + gpus
  name = target['name']
  sources = {}
  foreach source : ['kernels.cpp', 'typed_buffer.cpp']
    sources += {source: name == 'cpu' ? source : target['compile'].process(source)}
  endforeach
  needs = [test_runner, target.get('runtime', [])]
  on_device = {'DEVBUF_TEST_DEVICE': name,
               'REPORTS_PAGE': meson.project_source_root() / 'docs/reports.md'}

  harness = executable('harness-' + name, 'main.c', sources['kernels.cpp'],
                       c_args: '-DKERNEL_DEVICE="@0@"'.format(name),
                       link_whole: harness_tests, dependencies: needs)
  test('harness-' + name, harness, args: ['-huge_*', '-fault_*'], suite: name,
       env: on_device, depends: modules, timeout: 300)
  foreach kind : ['huge', 'fault']
    test('harness-@0@-@1@'.format(kind, name), harness, args: kind + '_*', suite: [name, kind],
         env: on_device, depends: modules, timeout: 300, is_parallel: false)
  endforeach
  if name == 'amd'
    simulated += {'name': 'harness', 'program': harness, 'args': '-huge_*', 'env': on_device,
                  'kernels': files('kernels.cpp')}
  endif

  if gtest.found()
    typed = executable('typed-buffer-' + name, sources['typed_buffer.cpp'],
                       dependencies: [needs, gtest])
    test('typed-buffer-' + name, typed, suite: name, env: on_device, depends: modules)
  endif
endforeach

assertions = executable('assertions', 'assertions.c', dependencies: test_runner)
foreach framework, build : {'cmocka': ['failing_cmocka.c', cmocka], 'gtest': ['failing_gtest.cpp', gtest]}
  if build[1].found()
    failing = executable('failing-' + framework, build[0], dependencies: [devbuf_dep, build[1]])
    test('assertions-' + framework, assertions, suite: 'cpu', timeout: 120,
         env: {'FAILING_PROGRAM': failing.full_path()}, depends: failing)
  endif
endforeach
