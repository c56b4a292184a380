peers = []
needs = [devbuf_dep]
flags = []
host_blas = dependency('openblas', required: false, include_type: 'system')
if host_blas.found()
  needs += host_blas
  flags += '-DWITH_OPENBLAS'
endif
foreach gpu : gpus
  if gpu['name'] == 'nvidia' and get_option('cutlass') != ''
    # With fused multiply-adds, as its users compile it.
    peers += gpu['compile'].process('cutlass.hip', extra_args: [
      '-isystem', get_option('cutlass'), '--fmad=true', '--expt-relaxed-constexpr'])
    needs += gpu['runtime']
    flags += '-DWITH_CUTLASS'
  endif
endforeach

gemm_bench = executable('gemm-bench', 'main.c', peers, dependencies: needs, c_args: flags,
                        link_language: 'c')
test('GEMM benchmark rows give right results', gemm_bench, args: '40', suite: 'cpu',
     env: {'DEVBUF_DEVICE': 'cpu'})
