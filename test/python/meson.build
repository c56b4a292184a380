if python_package.length() == 0
  subdir_done()
endif

foreach device : test_devices
  test('python', find_program('run'),
       args: [interpreter.full_path(), meson.current_source_dir(), source_root / 'docs/examples'],
       env: {'DEVBUF_DEVICE': device, 'DEVBUF_TRIALS': '', 'PYTHONDONTWRITEBYTECODE': '1',
             'PYTHONPATH': meson.project_build_root() / 'python',
             'PYTEST_DISABLE_PLUGIN_AUTOLOAD': '1',
             'PYTEST_PLUGINS': 'devbuf.pytest_plugin,xdist.plugin,pytester'},
       depends: [python_package, modules], suite: [device, 'python-' + device], timeout: 600)
endforeach

test('pip installs an sdist', find_program('install.sh'), args: [interpreter.full_path(), 'sdist'],
     suite: ['cpu', 'python-cpu', 'package'], timeout: 900, priority: 1)
