# Meson has no HIP language, so each toolchain that is found becomes an entry of `gpus`:
#   name           'amd' or 'nvidia'
#   command        the compiler and its flags
#   compile        a generator from HIP source to a position-independent object
#   runtime        what such objects link against
#   driver         what the module needs besides, for virtual memory
#   root           the toolchain's prefix
#   architectures  what it compiles for
gpus = []

source_root = meson.project_source_root()
gpu_flags = ['-std=c++17', '-I' + source_root / 'include', '-I' + source_root / 'lib',
             '-I' + source_root / 'device',
             get_option('optimization') == '0' ? '-O1' : '-O3']
host_flags = ['-fPIC', '-fvisibility=hidden', '-ffp-contract=off', '-Wall']
host_flags += get_option('werror') ? ['-Werror'] : []

foreach name, toolchain : {
  'amd': ['hipcc', '${ROCM_PATH:-/opt/rocm}', ['gfx90a', 'gfx1030']],
  'nvidia': ['nvcc', '${CUDA_PATH:-/usr/local/cuda}', ['sm_90']],
}
  home = run_command('sh', '-c', 'echo "@0@"'.format(toolchain[1]), check: true).stdout().strip()
  compiler = find_program(home / 'bin' / toolchain[0], toolchain[0], required: get_option(name))
  if not compiler.found()
    continue
  endif
  root = fs.parent(fs.parent(compiler.full_path()))

  architectures = get_option(name + '_architectures')
  if architectures == []
    architectures = run_command('architectures', name, check: true).stdout().split()
  endif
  if architectures == []
    architectures = toolchain[2]
  endif

  if name == 'amd'
    # rocPRIM 5.3 fails to compile its DPP paths for RDNA chips that it does not list.
    command = ['env', 'HIP_PLATFORM=amd', compiler.full_path(), '-x', 'hip', gpu_flags, host_flags,
               '-fno-gpu-flush-denormals-to-zero', '-fhip-fp32-correctly-rounded-divide-sqrt',
               '-Wno-#warnings', '-Wno-pass-failed', '-DROCPRIM_DISABLE_DPP', '-DROCPRIM_DETAIL_USE_DPP=false']
    foreach architecture : architectures
      command += '--offload-arch=' + architecture
    endforeach
    runtime = [cc.find_library('amdhip64', dirs: root / 'lib')]
    driver = []
  else
    command = [compiler.full_path(), '-x', 'cu', gpu_flags, '-Xcompiler', ','.join(host_flags),
               '--fmad=false', '--expt-relaxed-constexpr', '-I' + meson.current_source_dir() / 'nvidia']
    command += get_option('werror') ? ['-Werror', 'all-warnings'] : []
    foreach architecture : architectures
      command += '-gencode=arch=compute_@0@,code=[sm_@0@,compute_@0@]'.format(architecture.substring(3))
    endforeach
    runtime = [cc.find_library('cudart_static', dirs: root / 'lib64'), cc.find_library('rt')]
    driver = cc.find_library('cuda', dirs: root / 'lib64/stubs')
  endif

  gpus += {
    'name': name,
    'command': command,
    'compile': generator(find_program('env'), output: '@BASENAME@.' + name + '.o',
                         depfile: '@BASENAME@.' + name + '.d',
                         arguments: [command, '@EXTRA_ARGS@', '-MD', '-MF', '@DEPFILE@',
                                     '-c', '@INPUT@', '-o', '@OUTPUT@']),
    'runtime': declare_dependency(dependencies: [runtime, threads, libdl],
                                  link_args: '-lstdc++'),
    'driver': driver,
    'root': root,
    'architectures': architectures,
  }
  summary(name, architectures, section: 'GPU modules', list_sep: ' ')
endforeach

device_sources = []
subdir('operations')
subdir('runtime')
