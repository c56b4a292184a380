# The tests are compiled once, and the kernels once for each device.
case_tests = static_library('case', 'gallery.c', 'misuse.c', 'subjects.c', 'trials.c', 'wants.c',
                            dependencies: test_runner)
case_kernels = files('../harness/kernels.cpp', 'lucky_kernels.cpp')

foreach target : [{'name': 'cpu'}] + gpus
  name = target['name']
  program = executable('cases-' + name, '../harness/main.c',
                       name == 'cpu' ? case_kernels : target['compile'].process(case_kernels),
                       c_args: '-DKERNEL_DEVICE="@0@"'.format(name), link_whole: case_tests,
                       dependencies: [test_runner, target.get('runtime', [])])
  on_device = {'env': {'DEVBUF_TEST_DEVICE': name, 'DEVBUF_TRIALS': ''}, 'depends': modules, 'timeout': 300}
  # Another process on the GPU could overwrite the poison in shared memory.
  test('cases-' + name, program, args: ['-huge_*', '-fault_*'], suite: name,
       is_parallel: name == 'cpu', kwargs: on_device)
  foreach kind : ['huge', 'fault']
    test('cases-@0@-@1@'.format(kind, name), program, args: kind + '_*', suite: [name, kind],
         is_parallel: false, kwargs: on_device)
  endforeach
  if name == 'amd'
    simulated += {'name': 'cases', 'program': program, 'args': '-huge_*', 'kernels': case_kernels}
  endif
endforeach
