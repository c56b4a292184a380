scaled_bench = executable('scaled-bench', 'main.c', dependencies: devbuf_dep)
test('scaled benchmark rows give right results', scaled_bench, args: ['40', '136'], suite: 'cpu',
     env: {'DEVBUF_DEVICE': 'cpu'})

foreach gpu : gpus
  executable('two-passes-' + gpu['name'], gpu['compile'].process('two_passes.hip'),
             dependencies: gpu['runtime'], link_language: 'c')
endforeach
