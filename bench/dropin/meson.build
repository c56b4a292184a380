foreach gpu : gpus
  executable('dropin-bench-' + gpu['name'], 'main.cpp',
             gpu['compile'].process(files('../peers/rewritten.hip')),
             dependencies: [devbuf_dep, gpu['runtime']])
endforeach
