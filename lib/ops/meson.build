library_sources += files(
  'compare.c',
  'copy.c',
  'digest.c',
  'fill.c',
  'norm.c',
  'pattern.c',
  'recipe.c',
  'report.c',
  'report_text.c',
  'tolerance.c',
)
