project('my_kernels', 'c')

test('first', executable('first_test', 'first_test.c',
                         dependencies: [dependency('devbuf'), dependency('cmocka')]))
