library_sources += files(
  'box.c',
  'chunks.c',
  'create.c',
  'csv.c',
  'dlpack.c',
  'dump.c',
  'dump_name.c',
  'file.c',
  'npy.c',
  'safetensors.c',
  'save.c',
)
cc.has_header('dlpack/dlpack.h', required: true)
library_dependencies += dependency('jansson', version: '>=2.11')
