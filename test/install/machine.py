"""Makes up a machine in a directory: its GPUs, its toolchains and its package manager."""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]

# The only real programs on its path.
UTILITIES = "awk bash cat dirname env grep head mktemp realpath rm sed sh sort touch".split()

ROCM_FILES = [
    "include/hip/hip_runtime.h",
    "include/hiprand/hiprand_kernel.h",
    "include/rocrand/rocrand_kernel.h",
    "include/rocprim/block/block_reduce.hpp",
    "lib/libamdhip64.so",
]

CLANG = """
for argument; do
  case $argument in
  -v)
    echo "Selected GCC installation: /usr/bin/../lib/gcc/x86_64-linux-gnu/12" >&2
    echo "Found HIP installation: {root}, version 6.4.43482" >&2 ;;
  --offload-arch=*) [[ " gfx906 {targets} " == *" ${{argument#*=}} "* ]] || exit 1 ;;
  *.hip) if grep -q type_traits "$argument" && [[ -e $HOME/no-libstdc++ ]]; then exit 1; fi ;;
  esac
done
"""

NVCC = """
case $1 in
--dryrun) echo '#$ TOP={root}/bin/..' >&2 ;;
--list-gpu-arch) printf 'compute_%s\\n' {targets} ;;
--version) echo 'Cuda compilation tools, release 12.1, V12.1.105' ;;
-E) [[ -e '{root}/include/curand_kernel.h' ]] ||
  echo 'fatal error: curand_kernel.h: No such file or directory' >&2 ;;
esac
"""


class Machine(unittest.TestCase):
    def setUp(self) -> None:
        self.home = Path(tempfile.mkdtemp()).resolve()
        self.addCleanup(shutil.rmtree, self.home)
        self.environment = {
            "HOME": str(self.home),
            "PATH": str(self.home / "bin"),
            "KFD_NODES": str(self.home / "nodes"),
            "ROCM_PATH": str(self.home / "rocm"),
            "CUDA_PATH": str(self.home / "cuda"),
        }
        (self.home / "bin").mkdir()
        self.lend(*UTILITIES)

    def lend(self, *programs: str) -> None:
        for name in programs:
            (self.home / "bin" / name).symlink_to(shutil.which(name) or name)

    def file(self, path: str, text: str = "") -> Path:
        file = self.home / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
        return file

    def program(self, path: str, script: str) -> None:
        self.file(path, "#!/bin/bash\n" + script).chmod(0o755)

    def amd_gpus(self, *versions: int | None) -> None:
        """Node 0 is the CPU. None is a node that opens and cannot be read, as in a container."""
        for node, version in enumerate([0, *versions]):
            path = f"nodes/{node}/properties"
            if version is None:
                (self.home / path).mkdir(parents=True)
            else:
                self.file(path, f"simd_count 1\ngfx_target_version {version}\nvendor_id 4098\n")

    def nvidia_gpus(self, *capabilities: str) -> None:
        self.program("bin/nvidia-smi", f"printf '%s\\n' {' '.join(capabilities)}")

    def rocm(
        self,
        root: str = "rocm",
        compiler: str = "bin/hipcc",
        targets: str = "gfx90a gfx942 gfx1030 gfx1100",
    ) -> Path:
        for path in ROCM_FILES:
            self.file(f"{root}/{path}")
        self.program(f"{root}/{compiler}", CLANG.format(root=self.home / root, targets=targets))
        return self.home / root

    def cuda(self, root: str = "cuda", targets: str = "75 80 86 90") -> Path:
        self.file(f"{root}/include/curand_kernel.h")
        self.program(f"{root}/bin/nvcc", NVCC.format(root=self.home / root, targets=targets))
        return self.home / root

    def launcher(self, name: str, target: Path) -> None:
        self.program(f"bin/{name}", f'exec "{target}" "$@"')

    def call(self, *command: str | Path, **variables: str) -> "subprocess.CompletedProcess[str]":
        return subprocess.run(
            command, env=self.environment | variables, capture_output=True, text=True, check=False
        )
