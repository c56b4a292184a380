library_sources += files(
  'blame.c',
  'case.c',
  'expect.c',
  'faults.c',
  'judge.c',
  'members.c',
  'scaled.c',
  'trial.c',
  'unchanged.c',
)
