"""The devbuf command on f32 files in the page cache, with the start of its process."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from results import DEVBUF, MIB, Result, expect, median_seconds

PLANTED = 3
MAKE_RESULT = """
import numpy
got = numpy.load("want.npy")
got *= numpy.float32(1 + 2**-22)
got[[0, got.size // 2, -1]] = 5
numpy.save("got.npy", got)
"""
ALLCLOSE = """
import numpy
print(numpy.allclose(numpy.load("got.npy"), numpy.load("want.npy"), rtol=1e-5, atol=1e-8))
"""


class Process:
    """A command that can be run again and again. Linux counts a parent's peak memory as its
    child's too, so nothing large may have been in this process."""

    def __init__(self, folder: str, words: list[str], status: int = 0) -> None:
        self.folder, self.words, self.status = folder, words, status
        self.output, self.peak = "", 0

    def run(self) -> str:
        with subprocess.Popen(
            self.words, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as child:
            assert child.stdout
            self.output = child.stdout.read()
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
        self.peak = max(self.peak, usage.ru_maxrss * 1024)
        expect(child.returncode == self.status, f"exit status {self.status}: {self.output}")
        return self.output


def time_command(program: Path, device: str, model: str, size: int) -> Iterator[Result]:
    with tempfile.TemporaryDirectory(prefix="devbuf-bench-") as folder:

        def devbuf(words: str, status: int = 0, on: str = device) -> Process:
            return Process(folder, [str(program), *words.split(), "--device", on], status)

        def timed(
            name: str, process: Process, files: float, right: Callable[[str], bool]
        ) -> Result:
            blank = Result(device, model, f"devbuf {name}", DEVBUF, size)
            try:
                seconds = median_seconds(process.run)
                expect(right(process.output), f"other output than {process.output}")
            except RuntimeError as cause:
                return blank.failed(DEVBUF, cause)
            return replace(blank, microseconds=seconds * 1e6, gbps=files * size / seconds / 1e9)

        def passes(words: str) -> bool:
            return bool(json.loads(devbuf(f"diff {words} --json").run())["verdict"] == "pass")

        def is_digest(text: str) -> bool:
            return text.split()[0] == devbuf("digest again.npy", on="cpu").run().split()[0]

        gen = f"gen --dtype f32 --shape {size // 4} --fill uniform:-1,1 --seed 7 -o"
        devbuf(f"{gen} want.npy", on="cpu").run()
        yield timed("gen", devbuf(f"{gen} again.npy"), 1, lambda _: passes("again.npy want.npy"))
        yield timed("digest", devbuf("digest want.npy"), 1, is_digest)
        yield timed("show", devbuf("show want.npy"), 1, lambda text: "f32" in text)
        convert = devbuf("convert want.npy --dtype f16 -o half.npy")
        yield timed("convert", convert, 1.5, lambda _: passes("half.npy want.npy --atol 0.00025"))

        Process(folder, [sys.executable, "-c", MAKE_RESULT]).run()
        diff = devbuf("diff got.npy want.npy --rtol 1e-5 --atol 1e-8 --json", status=1)
        ours = timed("diff", diff, 2, lambda text: bool(json.loads(text)["mismatches"] == PLANTED))
        allclose = Process(folder, [sys.executable, "-c", ALLCLOSE])
        theirs = replace(timed("diff", allclose, 2, lambda text: text == "False\n"), by="NumPy")
        if ours.error or theirs.error:
            yield from (ours, theirs)
            return
        yield ours.against(theirs, "NumPy", 3 if size >= 256 * MIB else 0)
        yield ours.judged("peak MiB", diff.peak / MIB, 256, diff.peak <= 256 * MIB)
        yield theirs.judged("peak MiB", allclose.peak / MIB, 0, True)
