# The package is put together here, so the tests find it with this directory's parent on their path.
names = ['__init__.py', '__main__.py', '_case.py', '_checks.py', '_devices.py', '_errors.py',
         '_expression.py', '_files.py', '_layers.py', '_native.pyi', '_patterns.py', '_products.py',
         '_scaled.py', '_shaping.py', '_tensor.py', '_torch.py', '_types.py', '_views.py',
         'py.typed', 'pytest_plugin.py', 'ref.py']
python_package += custom_target('python-sources', input: names, output: names,
                                command: ['cp', '@INPUT@', '@OUTDIR@'], build_by_default: true)
python_package += interpreter.extension_module(
  '_native', native_sources, include_directories: native_include,
  dependencies: [devbuf_dep, libpng, python_headers.as_system()], link_args: beside_library,
  install: is_wheel, kwargs: in_package)
if is_wheel
  interpreter.install_sources(names, pure: false, subdir: 'devbuf')
endif
