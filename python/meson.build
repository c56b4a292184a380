python_package = []
if not interpreter.found()
  subdir_done()
endif
python_headers = interpreter.dependency(required: python_option)
if not python_headers.found() or interpreter.language_version().version_compare('<3.10')
  subdir_done()
endif

bindings = custom_target(input: source_root / 'include/devbuf/devbuf.h', output: 'bindings.c',
                         depfile: 'bindings.d',
                         command: [interpreter, files('native/generate.py'), '@INPUT@', '@OUTPUT@',
                                   '@DEPFILE@'])
native_sources = [bindings, files('native/capsules.c', 'native/convert.c', 'native/module.c',
                                  '../tools/devbuf/diff/picture.c')]
native_include = include_directories('native', '../lib', '../tools/devbuf')
subdir('devbuf')
