#!/usr/bin/env python3
"""No kernel of the AMD module uses scratch memory, and the hot ones use 16-byte global accesses.

usage: machine_code.py MODULE HIPCC ARCHITECTURE...
"""

import re
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

LOAD = r"global_load_(dwordx4|b128)"
STORE = r"global_store_(dwordx4|b128)"

# Each pattern must match a kernel's name, and each kernel that it matches needs these instructions.
HOT: dict[str, list[str]] = {
    r"run_kernel<.*\bFill\b": [STORE],
    r"stretch_kernel<": [STORE],
    r"mirror_kernel<": [STORE],
    r"run_kernel<.*\bCopy\b": [LOAD, STORE],
    r"run_kernel<.*Screen\b": [LOAD],
    r"run_kernel<.*\bDigest\b": [LOAD],
    r"transposing_kernel<.*\bFill\b": [STORE],
    r"transposing_kernel<.*\bCopy\b": [LOAD, STORE],
    r"square_kernel<Fill<(32|64),": [STORE],
}

# Their packets are under 16 bytes: 6- and 4-bit comparisons.
NARROW = r"TableScreen<[46]>"


def scratch_allowed(name: str, architecture: str) -> int:
    """From gfx11 on, the large GEMM tile and the general chain are a few registers short."""
    spills = re.search(r"gemm_kernel<16|^(fold|judge)_kernel", name)
    return 128 if spills and re.match("gfx1[1-9]", architecture) else 0


def code_objects(module: bytes, architecture: str) -> Iterator[bytes]:
    """The module holds one of Clang's offload bundles for each source file."""
    for bundle in re.finditer(b"__CLANG_OFFLOAD_BUNDLE__", module):
        (entries,) = struct.unpack_from("<Q", module, bundle.end())
        at = bundle.end() + 8
        for _ in range(entries):
            offset, size, length = struct.unpack_from("<3Q", module, at)
            at += 24 + length
            chip, *features = module[at - length : at].decode().split("--")[-1].split(":")
            if {chip, *features} == set(architecture.split(":")):
                yield module[bundle.start() + offset :][:size]


def kernels(code_object: bytes, llvm: Path) -> Iterator[tuple[str, str, int]]:
    """Gives each kernel's name, its instructions and its bytes of scratch."""
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(code_object)
        code = subprocess.check_output(
            [llvm / "llvm-objdump", "--disassemble", file.name], text=True
        )
        notes = subprocess.check_output([llvm / "llvm-readelf", "--notes", file.name], text=True)
    bodies = dict(re.findall(r"^\w+ <(\w+)>:\n((?:\t.*\n)+)", code, re.MULTILINE))
    for symbol, scratch in re.findall(
        r"\.name: +(\w+)\s+\.private_segment_fixed_size: (\d+)", notes
    ):
        name = subprocess.check_output(["c++filt", "--no-params", symbol], text=True).strip()
        yield name, bodies[symbol], int(scratch)


def faults(module: bytes, llvm: Path, architecture: str) -> Iterator[str]:
    found = [k for code in code_objects(module, architecture) for k in kernels(code, llvm)]
    for name, _, scratch in found:
        if scratch > scratch_allowed(name, architecture):
            yield f"{architecture}: {name} uses {scratch} bytes of scratch"
    for pattern, instructions in HOT.items():
        hot = [k for k in found if re.search(pattern, k[0]) and not re.search(NARROW, k[0])]
        print(f"{architecture}: {len(hot)} of {len(found)} kernels match {pattern}")
        if not hot:
            yield f"{architecture}: no kernel matches {pattern}"
        for name, body, _ in hot:
            for instruction in instructions:
                if not re.search(instruction, body):
                    yield f"{architecture}: {name} has no {instruction}"


def main(path: str, hipcc: str, *architectures: str) -> str:
    # Only the LLVM that compiled the code is sure to know its instructions.
    query = [hipcc, f"--offload-arch={architectures[0]}", "-print-resource-dir"]
    llvm = Path(subprocess.check_output(query, text=True).strip()).parents[2] / "bin"
    module = Path(path).read_bytes()
    return "\n".join(fault for name in architectures for fault in faults(module, llvm, name))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) or None)
