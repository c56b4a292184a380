# The slowest to compile come first.
device_sources += files(
  'fill_columns.hip',
  'copy.hip',
  'compare.hip',
  'fill_runs.hip',
  'reference.hip',
  'fill.hip',
  'tally.hip',
  'digest.hip',
  'norm.hip',
  'spread.hip',
  'product.hip',
  'gemm.hip',
  'gemm_checksum.hip',
  'scaling.hip',
  'fill_batch.hip',
  'zones.hip',
)
