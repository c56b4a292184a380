# Tests that need the simulated runtime.
with_simulator = [simulator_dep, test_runner]

probes = files('probes.hip')
simulated += {
  'name': 'simulator',
  'program': executable('simulator', runner_main, 'execution.c', 'runtime.c',
                        amd['compile'].process(probes), dependencies: with_simulator),
  'kernels': probes,
}
simulated += {
  'name': 'failures',
  'program': executable('failures', runner_main, 'failures.c', dependencies: with_simulator),
}
simulated += {
  'name': 'installations',
  'program': executable('installations', runner_main, 'installations.c', dependencies: with_simulator),
}

# Each is a sed script for the IR of the digest's kernels.
mutations = {
  'without_barriers': '/call void @llvm.amdgcn.s.barrier/d',
  'in_other_waves': 's/"target-cpu"="gfx9/"target-cpu"="gfx10/; t; s/"target-cpu"="gfx10/"target-cpu"="gfx9/',
  'with_unknown_intrinsic': 's/llvm.amdgcn.workgroup.id.x/llvm.amdgcn.s.getreg/',
}
mutants_test = executable('mutants', runner_main, 'mutants.c', dependencies: with_simulator)
