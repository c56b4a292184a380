#!/usr/bin/env python3
"""Every kernel of the module has been launched by some test.

usage: coverage.py FILE...

The files are the module's IR (.ll) and the lists that the simulated tests wrote (.launches).
"""

import re
import subprocess
import sys
from pathlib import Path

SKIP = 77


def main(files: list[Path]) -> int:
    sources = [file for file in files if file.suffix == ".ll"]
    logs = [file for file in files if file.suffix == ".launches"]
    built = max(source.stat().st_mtime for source in sources)
    for log in logs:
        if not log.exists() or log.stat().st_mtime < built:
            print(f"{log.stem} has not run on these kernels; run the whole suite")
            return SKIP

    definition = re.compile(r"^define .*amdgpu_kernel void @(\w+)", re.M)
    kernels = {name for source in sources for name in definition.findall(source.read_text())}
    unused = kernels - {name for log in logs for name in log.read_text().split()}
    print(f"{len(kernels) - len(unused)} of {len(kernels)} kernels were launched", flush=True)
    if unused:
        print("Test these, or delete them if nothing can reach them:", flush=True)
        subprocess.run(["c++filt", "--no-params", *sorted(unused)], check=True)
    return int(bool(unused) or not kernels)


if __name__ == "__main__":
    sys.exit(main([Path(argument) for argument in sys.argv[1:]]))
