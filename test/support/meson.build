test_support = declare_dependency(
  link_with: static_library('support', 'support.c', dependencies: [devbuf_dep, cmocka]),
  include_directories: '.', dependencies: [devbuf_dep, cmocka, threads])
