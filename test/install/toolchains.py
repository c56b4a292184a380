#!/usr/bin/env python3
"""The build finds the GPUs and the toolchains of machines as users have them."""

import os
import shutil
import subprocess
import unittest

from machine import CHECKOUT, Machine


class Architectures(Machine):
    def present(self, **variables: str) -> list[str]:
        return self.call(CHECKOUT / "device/architectures", "amd", **variables).stdout.split()

    def test_a_machine_without_gpus_has_none(self) -> None:
        self.assertEqual(self.present(), [])

    def test_each_kind_of_gpu_is_named_once(self) -> None:
        self.amd_gpus(90010, 90010, 120001)
        self.assertEqual(self.present(), ["gfx1201", "gfx90a"])

    def test_nodes_that_cannot_be_read_are_passed_over(self) -> None:
        self.amd_gpus(None, None, 90402, None)
        self.assertEqual(self.present(), ["gfx942"])

    def test_an_override_replaces_the_chips(self) -> None:
        self.amd_gpus(100302, 110003)
        self.assertEqual(self.present(HSA_OVERRIDE_GFX_VERSION="9.0.10"), ["gfx90a"])
        self.assertEqual(self.present(HSA_OVERRIDE_GFX_VERSION_2="11.0.0"), ["gfx1032", "gfx1100"])

    def test_an_override_makes_no_gpu_of_a_cpu(self) -> None:
        self.amd_gpus()
        self.assertEqual(self.present(HSA_OVERRIDE_GFX_VERSION="10.3.0"), [])

    def test_under_wsl_the_runtime_is_asked(self) -> None:
        lines = "'  Name:  AMD Ryzen' '  Name:  gfx1100   ' '  Name:  amdgcn-amd-amdhsa--gfx1100'"
        self.program("rocm/bin/rocminfo", f"printf '%s\\n' {lines}")
        self.assertEqual(self.present(), ["gfx1100"])


class Toolchain(Machine):
    def ask(self, vendor: str, question: str) -> list[str]:
        answer = self.call(CHECKOUT / "device/toolchain", vendor, question)
        self.assertEqual(answer.returncode, 0, answer.stderr)
        self.warnings = answer.stderr
        return answer.stdout.splitlines()

    def test_a_machine_without_a_compiler_gives_no_answer(self) -> None:
        for vendor in "amd", "nvidia":
            answer = self.call(CHECKOUT / "device/toolchain", vendor, "compiler")
            self.assertEqual((answer.returncode, answer.stdout), (1, ""))

    def test_amdclang_serves_without_hipcc(self) -> None:
        root = self.rocm(compiler="lib/llvm/bin/amdclang++")
        self.assertEqual(self.ask("amd", "compiler"), [f"{root}/lib/llvm/bin/amdclang++"])
        self.assertEqual(self.ask("amd", "root"), [str(root)])

    def test_a_launcher_is_not_taken_for_the_root(self) -> None:
        rocm, cuda = self.rocm("far away/rocm"), self.cuda("far away/cuda")
        self.launcher("hipcc", rocm / "bin/hipcc")
        self.launcher("nvcc", cuda / "bin/nvcc")
        self.assertEqual(self.ask("amd", "root"), [str(rocm)])
        self.assertEqual(self.ask("nvidia", "root"), [str(cuda)])

    def test_wheels_need_their_development_package_and_then_use_it(self) -> None:
        core = self.rocm("site-packages/_rocm_sdk_core")
        shutil.rmtree(core / "include/rocprim")
        self.launcher("hipcc", core / "bin/hipcc")
        self.program("bin/rocm-sdk", "exit 1")
        self.assertEqual(self.ask("amd", "missing"), ["rocm[devel]"])

        devel = self.rocm("site-packages/_rocm_sdk_devel")
        self.program("bin/rocm-sdk", f"[[ $* == 'path --root' ]] && echo {devel}")
        self.assertEqual(self.ask("amd", "root"), [str(devel)])
        self.assertEqual(self.ask("amd", "missing"), [])

    def test_what_is_missing_is_named(self) -> None:
        rocm, cuda = self.rocm(), self.cuda()
        self.assertEqual(self.ask("amd", "missing") + self.ask("nvidia", "missing"), [])
        for folder in rocm / "include/hiprand", rocm / "lib", cuda / "include":
            shutil.rmtree(folder)
        self.file("no-libstdc++")
        self.assertCountEqual(
            self.ask("amd", "missing"), ["hip-runtime-amd", "hiprand-dev", "libstdc++-12-dev"]
        )
        self.assertEqual(self.ask("nvidia", "missing"), ["libcurand-dev-12-1"])

    def test_without_gpus_it_builds_for_the_usual_ones_that_the_compiler_knows(self) -> None:
        self.rocm(targets="gfx90a gfx942 gfx1030")
        self.assertEqual(self.ask("amd", "architectures"), ["gfx90a", "gfx942", "gfx1030"])
        self.assertEqual(self.warnings, "")

    def test_a_gpu_that_the_compiler_does_not_know_is_left_out_with_a_warning(self) -> None:
        self.rocm()
        self.amd_gpus(110003, 110000)
        self.assertEqual(self.ask("amd", "architectures"), ["gfx1100"])
        self.assertIn("gfx1103", self.warnings)

    def test_a_gpu_newer_than_the_toolkit_gets_the_newest_ptx(self) -> None:
        self.cuda()
        self.nvidia_gpus("12.0", "8.6", "8.9", "6.1")
        self.assertEqual(self.ask("nvidia", "architectures"), ["sm_86", "sm_90"])
        self.assertIn("sm_61", self.warnings)


class Configuring(Machine):
    def configure(self, *options: str) -> "subprocess.CompletedProcess[str]":
        options += ("-Dnvidia=disabled", "-Dtests=disabled")
        real = {name: value for name, value in os.environ.items() if "PATH" in name}
        variables = real | {"ROCM_PATH": self.environment["ROCM_PATH"]}
        return self.call("meson", "setup", self.home / "build", CHECKOUT, *options, **variables)

    def test_a_missing_package_stops_it_before_the_build(self) -> None:
        shutil.rmtree(self.rocm() / "include/rocprim")
        result = self.configure()
        self.assertNotEqual(result.returncode, 0)
        self.assertIn("lacks these packages: rocprim-dev", result.stdout)

    def test_the_module_is_built_with_the_toolchains_own_hip_and_the_named_targets(self) -> None:
        root = self.rocm(compiler="llvm/bin/amdclang++")
        library = root / "lib/libamdhip64.so"
        subprocess.check_call(["cc", "-shared", "-xc", os.devnull, "-o", library])
        result = self.configure("-Damd_architectures=gfx11-generic,gfx90a:xnack-")
        self.assertEqual(result.returncode, 0, result.stdout)
        rules = (self.home / "build/build.ninja").read_text(encoding="utf-8")
        for words in (
            f"{root}/llvm/bin/amdclang++",
            f"-isystem {root}/include",
            str(library),
            "-mcode-object-version=6 --offload-arch=gfx11-generic --offload-arch=gfx90a",
        ):
            self.assertTrue(words in rules, words)


class Run(Machine):
    """tools/run, in a copy of the scripts, with a package manager that only takes notes."""

    def setUp(self) -> None:
        super().setUp()
        for folder in "tools", "device":
            shutil.copytree(CHECKOUT / folder, self.home / "checkout" / folder)
        self.program("bin/sudo", 'exec "$@"')
        self.program("bin/dpkg-query", "exit 1")
        self.program("bin/apt-cache", 'echo "$2 | 1.0"')
        for name in "apt-get", "meson", "ninja":
            self.program(f"bin/{name}", f'echo "{name} $*" >>"$HOME/log"')

    def demo(self, **variables: str) -> "subprocess.CompletedProcess[str]":
        result = self.call(self.home / "checkout/tools/run", "demo", **variables)
        self.log = (self.home / "log").read_text(encoding="utf-8")
        return result

    def test_the_cpp_library_that_hipcc_lacks_is_installed_before_configuring(self) -> None:
        shutil.rmtree(self.rocm() / "include/rocprim")
        self.file("no-libstdc++")
        self.assertEqual(self.demo().returncode, 0)
        self.assertRegex(self.log, r"install .*libstdc\+\+-12-dev\nmeson setup")
        self.assertNotIn("rocprim", self.log)

    def test_a_gpu_for_which_the_distribution_has_no_compiler_is_an_error(self) -> None:
        self.amd_gpus(90402)
        self.program("bin/apt-cache", "")
        result = self.demo()
        self.assertEqual(result.returncode, 2)
        self.assertIn("an AMD GPU but no hipcc", result.stderr)
        self.assertEqual(self.demo(DEVBUF_DEVICE="cpu").returncode, 0)
        self.assertIn("ninja -C build demo", self.log)

    def test_hipcc_is_installed_only_for_a_gpu_that_has_no_compiler(self) -> None:
        self.demo()
        self.amd_gpus(90402)
        root = self.rocm(compiler="bin/amdclang++")
        self.demo()
        self.assertNotIn("hipcc", self.log)
        shutil.rmtree(root)
        self.demo()
        self.assertRegex(self.log, "install .* hipcc")


if __name__ == "__main__":
    unittest.main()
