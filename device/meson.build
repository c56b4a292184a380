# Meson has no HIP language, so each toolchain that is found becomes an entry of `gpus`:
#   name           'amd' or 'nvidia'
#   compiler       its path
#   command        the compiler and its flags
#   compile        a generator from HIP source to a position-independent object
#   runtime        what such objects link against
#   driver         what the module needs besides, for virtual memory
#   root           the toolchain's prefix
#   libraries      the directories of its libraries
#   architectures  what it compiles for
gpus = []

source_root = meson.project_source_root()
gpu_flags = ['-std=c++17', '-I' + source_root / 'include', '-I' + source_root / 'lib',
             '-I' + source_root / 'device',
             get_option('optimization') == '0' ? '-O1' : '-O3']
host_flags = ['-fPIC', '-fvisibility=hidden', '-ffp-contract=off', '-Wall']
host_flags += get_option('werror') ? ['-Werror'] : []

toolchain = find_program('toolchain')
foreach name, usual_compiler : {'amd': 'hipcc or amdclang++', 'nvidia': 'nvcc'}
  if get_option(name).disabled()
    continue
  endif
  compiler = run_command(toolchain, name, 'compiler', check: false).stdout().strip()
  if not get_option(name).require(compiler != '', error_message: 'no ' + usual_compiler).allowed()
    continue
  endif
  root = run_command(toolchain, name, 'root', check: true).stdout().strip()
  missing = ' '.join(run_command(toolchain, name, 'missing', check: true).stdout().split())
  if missing != ''
    error(f'@compiler@ lacks these packages: @missing@. Install them, or pass -D@name@=disabled.')
  endif

  architectures = get_option(name + '_architectures')
  if architectures == []
    answer = run_command(toolchain, name, 'architectures', check: true)
    architectures = answer.stdout().split()
    if answer.stderr() != ''
      warning(answer.stderr().strip())
    endif
  endif

  libraries = [root / 'lib', root / 'lib64']
  if name == 'amd'
    # rocPRIM 5.3 fails to compile its DPP paths for RDNA chips that it does not list.
    command = ['env', 'HIP_PLATFORM=amd', compiler, '-x', 'hip', gpu_flags, host_flags,
               '-fno-gpu-flush-denormals-to-zero', '-fhip-fp32-correctly-rounded-divide-sqrt',
               '-Wno-#warnings', '-Wno-pass-failed', '-DROCPRIM_DISABLE_DPP', '-DROCPRIM_DETAIL_USE_DPP=false']
    # Clang alone would prefer the headers of a HIP in /usr to its own.
    command += root == '/usr' ? [] : ['-isystem', root / 'include']
    # Generic targets need this format, which their first compilers do not choose by themselves.
    command += ' '.join(architectures).contains('-generic') ? ['-mcode-object-version=6'] : []
    foreach architecture : architectures
      command += '--offload-arch=' + architecture
    endforeach
    runtime = [cc.find_library('amdhip64', dirs: libraries)]
    driver = []
  else
    # CUDA 12.1 warns (607) of a loop's pragma in the branch that `if constexpr` discards.
    command = [compiler, '-x', 'cu', gpu_flags, '-Xcompiler', ','.join(host_flags),
               '--fmad=false', '--expt-relaxed-constexpr', '--diag-suppress=607',
               '-Wno-deprecated-gpu-targets', '-I' + meson.current_source_dir() / 'nvidia']
    command += get_option('werror') ? ['-Werror', 'all-warnings'] : []
    foreach architecture : architectures
      command += '-gencode=arch=compute_@0@,code=[sm_@0@,compute_@0@]'.format(architecture.substring(3))
    endforeach
    runtime = [cc.find_library('cudart_static', dirs: libraries), cc.find_library('rt')]
    driver = cc.find_library('cuda', dirs: [root / 'lib/stubs', root / 'lib64/stubs'])
  endif

  gpus += {
    'name': name,
    'compiler': compiler,
    'command': command,
    'compile': generator(find_program('env'), output: '@BASENAME@.' + name + '.o',
                         depfile: '@BASENAME@.' + name + '.d',
                         arguments: [command, '@EXTRA_ARGS@', '-MD', '-MF', '@DEPFILE@',
                                     '-c', '@INPUT@', '-o', '@OUTPUT@']),
    'runtime': declare_dependency(dependencies: [runtime, threads, libdl],
                                  link_args: '-lstdc++'),
    'driver': driver,
    'root': root,
    'libraries': libraries,
    'architectures': architectures,
  }
  summary(name, architectures, section: 'GPU modules', list_sep: ' ')
endforeach

device_sources = []
subdir('operations')
subdir('runtime')
