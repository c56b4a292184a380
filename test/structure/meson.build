test('each layer uses only those before it', find_program('layers.py'),
     args: libdevbuf.full_path() + '.p', depends: libdevbuf, suite: 'cpu')
test('built programs keep working', executable('abi', 'abi.c', dependencies: test_runner),
     env: {'DEVBUF_TEST_DEVICE': 'cpu'}, suite: 'cpu')
