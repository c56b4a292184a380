scratch = static_library('scratch', 'scratch.c', 'dumping.c', dependencies: test_runner)
foreach suite : ['csv', 'dlpack', 'dumps', 'files', 'foreign', 'headers', 'runs']
  program = executable(suite, suite + '.c', link_with: scratch,
                       dependencies: [test_runner, suite == 'foreign' ? libzip : []])
  foreach device : suite in ['foreign', 'headers', 'runs'] ? ['cpu'] : test_devices
    test('file-' + suite, program, suite: device, depends: devbuf_command, timeout: 300,
         env: {'DEVBUF_TEST_DEVICE': device, 'DEVBUF_COMMAND': devbuf_command.full_path()})
  endforeach
  if suite in ['csv', 'files']
    simulated += {'name': 'file-' + suite, 'program': program}
  endif
endforeach

foreach device : test_devices
  test('selftest', find_program('selftest.sh'), args: [devbuf_command, device], suite: device,
       timeout: 900)
endforeach

python = find_program('python3', required: false)
if python.found()
  foreach suite : ['command', 'inputs', 'round_trips']
    test('file-' + suite, python, args: ['-B', files(suite + '.py'), devbuf_command], suite: 'cpu',
         timeout: 600)
  endforeach
endif

examples = meson.project_source_root() / 'docs/examples'

mpi = dependency('mpi', language: 'c', required: false)
mpiexec = find_program('mpiexec', required: false)
if mpi.found() and mpiexec.found()
  sharded = executable('sharded_digest', examples / 'sharded_digest.c',
                       dependencies: [devbuf_dep, mpi.as_system()])
  test('example-mpi', find_program('two_ranks.sh'), args: [sharded, devbuf_command], suite: 'cpu',
       timeout: 300)
endif

if cc.get_id() == 'clang'
  foreach format : ['json', 'npy', 'npz', 'safetensors']
    executable('fuzz_' + format, 'fuzz.c', c_args: '-DEXTENSION=".@0@"'.format(format),
               link_args: '-fsanitize=fuzzer', dependencies: devbuf_dep, build_by_default: false)
  endforeach
endif
