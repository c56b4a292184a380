test_support = declare_dependency(
  link_with: static_library('support', 'support.c', dependencies: [devbuf_dep, cmocka]),
  include_directories: '.', dependencies: [devbuf_dep, cmocka, threads])

# Tests add themselves to the runner, so a library of them must be linked whole.
test_runner = declare_dependency(
  link_with: static_library('runner', 'runner.c', 'scene.c', 'child.c',
                            dependencies: [test_support, libm]),
  dependencies: test_support)
runner_main = files('main.c')

test_model = declare_dependency(
  link_with: static_library('model', 'model/exact.c', 'model/operand.c', 'model/report.c',
                            'model/storage.c', 'model/trials.c', dependencies: test_runner),
  dependencies: test_runner)
