# The benchmark loads FAMILY-DEVICE.so from its own directory for the ceilings and the peers.
peer_modules = [shared_module('ceilings-cpu', 'peers/ceilings.c', name_prefix: '',
                              include_directories: public_include, dependencies: threads)]

foreach gpu : gpus
  rand = cc.find_library(gpu['name'] == 'amd' ? 'hiprand' : 'curand', required: false,
                         dirs: [gpu['root'] / 'lib', gpu['root'] / 'lib64'])
  families = {'ceilings': {}, 'rewritten': {}}
  if rand.found()
    families += {'rand': {'libraries': rand}}
  endif
  if gpu['name'] == 'nvidia' and get_option('cutlass') != ''
    # Its users compile it with fused multiply-adds, so nvcc's warning about the override is expected.
    families += {'cutlass': {'flags': ['-isystem', get_option('cutlass'), '--fmad=true',
                                       '--expt-relaxed-constexpr']}}
  endif
  foreach family, needs : families
    objects = gpu['compile'].process('peers' / family + '.hip', extra_args: needs.get('flags', []))
    peer_modules += shared_module(family + '-' + gpu['name'], objects, name_prefix: '',
                                  dependencies: [gpu['runtime'], needs.get('libraries', [])],
                                  link_language: 'c')
  endforeach
endforeach

devbuf_bench = executable(
  'devbuf-bench', 'main.c', 'case.c', 'fixture_cmocka.c', 'fixture_gtest.cpp', 'growth.c',
  'operations.c', 'results.c', 'rows.c', 'shapes.c',
  dependencies: [devbuf_dep, libdl, dependency('cmocka'), dependency('gtest')])

alias_target('bench', devbuf_bench, devbuf_command, peer_modules, modules, python_package)

# Every row checks its result, so a run at the smallest size is a test. No time is judged.
test('benchmark rows give right results', devbuf_bench, args: ['--device', 'cpu', '--sizes', '64K'],
     depends: peer_modules[0], suite: 'cpu', timeout: 300)

subdir('gemm')
subdir('scaled')
subdir('dropin')
