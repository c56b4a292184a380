library_sources += files(
  'archive.c',
  'box.c',
  'bytes.c',
  'chunks.c',
  'create.c',
  'csv.c',
  'dlpack.c',
  'dump.c',
  'dump_name.c',
  'file.c',
  'index.c',
  'json.c',
  'npy.c',
  'npz.c',
  'raw.c',
  'safetensors.c',
  'save.c',
  'scaled.c',
)
cc.has_header('dlpack/dlpack.h', required: true)
library_dependencies += dependency('jansson', version: '>=2.11')
libzip = dependency('libzip', version: '>=1.7', include_type: 'system')
library_dependencies += libzip
