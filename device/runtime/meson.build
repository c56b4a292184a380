device_sources += files(
  'devices.hip',
  'errors.hip',
  'fence.hip',
  'memory.hip',
  'module.hip',
  'queue.hip',
)
