# These tests examine the build's products and other projects' use of them. Sanitizers have no part
# in that, and would need their runtime in each consumer.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

test('only devbuf_ symbols are exported', find_program('exports.sh'), args: [libdevbuf, modules],
     suite: 'package')
test('the manual quotes its sources', find_program('excerpts.py'), suite: 'package')

strict = ['-fsyntax-only', '-Wall', '-Wextra', '-Werror']
compilers = {
  'C11': ['c', cc.cmd_array(), '-std=c11', '-Wpedantic', strict],
  'C++': ['cpp', meson.get_compiler('cpp').cmd_array(), '-std=c++17', '-Wpedantic', strict],
}
foreach gpu : gpus
  if gpu['name'] == 'amd'
    compilers += {'HIP': ['hip', 'env', 'HIP_PLATFORM=amd', gpu['compiler'], '-std=c++17',
                          '--offload-arch=' + gpu['architectures'][0], '-c', strict]}
  else
    compilers += {'CUDA': ['cu', gpu['compiler'], '-std=c++17', '--ptx',
                           '-Werror', 'all-warnings']}
  endif
endforeach
foreach language, compiler : compilers
  test('each header compiles alone as ' + language, find_program('headers.sh'), args: compiler,
       suite: 'package', timeout: 600)
endforeach

consumers = find_program('consumers.sh')
foreach device : test_devices
  foreach way, user : {'pkg-config': 'pkg-config', 'cmake': 'cmake', 'manual': 'the tutorial'}
    test(f'a moved tree serves @user@ on @device@', consumers,
         args: [way, meson.project_build_root()], env: {'DEVBUF_TEST_DEVICE': device},
         depends: [libdevbuf, modules, devbuf_command], suite: [device, 'package'], timeout: 600)
  endforeach
endforeach
foreach way : ['wrap', 'dist']
  test(f'the committed sources build as a @way@', consumers,
       args: [way, meson.project_build_root()], env: {'DEVBUF_TEST_DEVICE': 'cpu'},
       suite: ['cpu', 'package'], timeout: 900, priority: 1)
endforeach

hipify = find_program('hipify-perl', required: false)
if hipify.found()
  test('hipify-perl maps the CUDA names back', find_program('hipify_names.py'),
       args: hipify.full_path(), suite: ['hipify', 'package'])
endif

foreach gpu : gpus
  name = gpu['name']
  source = files(source_root / 'docs/examples/ported.cu')
  if name == 'amd'
    if not hipify.found()
      continue
    endif
    source = custom_target(input: source, output: 'ported.hip', command: [hipify, '@INPUT@'],
                           capture: true)
  endif
  test('a CUDA test serves ' + name,
       executable('ported-' + name, gpu['compile'].process(source),
                  dependencies: [devbuf_dep, gpu['runtime']]),
       args: name, depends: modules, suite: [name, 'package'])
endforeach

foreach module : modules
  # A debug build makes no promise about its machine code.
  if module.name().endswith('amd') and get_option('optimization') == '3'
    amd = gpus[0]
    test('AMD kernels use no scratch, and hot ones wide accesses', find_program('machine_code.py'),
         args: [module, amd['compiler'], amd['architectures']],
         suite: ['machine-code', 'package'], timeout: 600)
  endif
endforeach
