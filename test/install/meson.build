test('install-architectures',
     executable('install-architectures', 'architectures.c', dependencies: test_runner,
                include_directories: '../../device'),
     env: {'DEVBUF_TEST_DEVICE': 'cpu'}, suite: ['cpu', 'install'])

test('install-toolchains', find_program('toolchains.py'), env: {'PYTHONDONTWRITEBYTECODE': '1'},
     suite: 'install', timeout: 300)
