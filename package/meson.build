# Both package files find the headers relative to themselves, so the installed tree can be moved.
prefix = get_option('prefix')
package_data = {
  'VERSION': meson.project_version(),
  'SOVERSION': soversion,
  'LIBDIR_TO_INCLUDEDIR': run_command('realpath', '--canonicalize-missing', '--no-symlinks',
                                      '--relative-to', prefix / get_option('libdir'),
                                      prefix / get_option('includedir'),
                                      check: true).stdout().strip(),
}

install_subdir('../include/devbuf', install_dir: get_option('includedir'))

foreach name, directory : {
  'devbuf.pc': 'pkgconfig',
  'devbuf-config.cmake': 'cmake/devbuf',
  'devbuf-config-version.cmake': 'cmake/devbuf',
}
  configure_file(input: name + '.in', output: name, configuration: package_data,
                 install_dir: get_option('libdir') / directory)
endforeach
