libpng = dependency('libpng', version: '>=1.6', include_type: 'system')
library_from_command = run_command('realpath', '-ms', '--relative-to',
                                   get_option('prefix') / get_option('bindir'),
                                   get_option('prefix') / get_option('libdir'), check: true)

devbuf_command = executable('devbuf',
                            'devices.c', 'digest.c', 'input.c', 'main.c', 'make.c', 'options.c',
                            'scan.c', 'show.c', 'terminal.c',
                            'diff/diff.c', 'diff/dumps.c', 'diff/judge.c', 'diff/outcome.c',
                            'diff/partners.c', 'diff/picture.c', 'diff/tree.c',
                            'selftest/conversions.c', 'selftest/operations.c', 'selftest/selftest.c',
                            dependencies: [devbuf_dep, libpng],
                            link_args: beside_library, install: true, kwargs: in_package,
                            install_rpath: is_wheel ? '' : '$ORIGIN' / library_from_command.stdout().strip())
