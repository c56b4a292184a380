library_sources += files(
  'plan.c',
  'passes.c',
)
