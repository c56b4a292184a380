# Suites that take a device run once for each of these, as the Meson suite of that name. They find
# it in DEVBUF_TEST_DEVICE.
test_devices = ['cpu']
foreach gpu : gpus
  test_devices += gpu['name']
endforeach

# What the AMD simulator runs too. Each entry has a `name` and a `program`, and may have `args`, `env`
# and `kernels`, the sources of the program's own.
simulated = []

subdir('support')
subdir('conformance')
subdir('harness')
subdir('case')
subdir('backend')
subdir('stress')
subdir('file')
subdir('blas')
subdir('structure')
subdir('reference')
subdir('scaled')
subdir('dropin')
subdir('python')
subdir('package')
subdir('install')
subdir('simulator')
