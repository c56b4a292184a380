library_sources += files(
  'plan.c',
)
