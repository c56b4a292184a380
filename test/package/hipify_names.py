#!/usr/bin/env python3
"""hipify-perl maps each CUDA name in the headers under device/nvidia/ back to its HIP name."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

HEADERS = Path(__file__).resolve().parents[2] / "device" / "nvidia"
RENAME = re.compile(r"^#define (\w+) +(\w+)$", re.MULTILINE)

# The names on which hipify-perl differs: what it gives instead, and why.
EXCEPTIONS = {
    # ROCm 5 deprecates hipHostAlloc in favour of hipHostMalloc, which takes the same arguments.
    "hipHostMalloc": "hipHostAlloc",
    # Its table lacks this name. hipRAND's own header for NVIDIA defines hiprand4 as curand4.
    "hiprand4": "curand4",
}


def hipify(names: list[str]) -> list[str]:
    with tempfile.NamedTemporaryFile("w", suffix=".cu") as source:
        print(*names, sep="\n", file=source, flush=True)
        command = [sys.argv[1], "-quiet-warnings", source.name]
        lines = subprocess.check_output(command, text=True).splitlines()
    return [line for line in lines if not line.startswith("#include")]


def main() -> list[str]:
    text = "".join(header.read_text(encoding="utf-8") for header in HEADERS.rglob("*.h*"))
    renames = dict(RENAME.findall(text.replace("\\\n", "")))
    faults = [
        f"{name} is an exception, but no header has it" for name in EXCEPTIONS - renames.keys()
    ]
    for (hip, cuda), back in zip(renames.items(), hipify(list(renames.values())), strict=True):
        if back not in (hip, EXCEPTIONS.get(hip)):
            faults.append(f"{hip} stands for {cuda}, which hipify-perl maps to {back}")
    print(f"{len(renames)} names, {len(EXCEPTIONS)} of them exceptions")
    return faults


if __name__ == "__main__":
    sys.exit("\n".join(main()) or None)
