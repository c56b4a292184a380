"""Results as devbuf-bench writes them, and the tables and the chart that are made of them."""

import csv
import importlib
import json
import os
import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, fields, replace
from itertools import groupby
from pathlib import Path
from typing import Any

DEVBUF = "devbuf"
TEST_CASE = "test case f16"
UNITS = {"G": 1 << 30, "M": 1 << 20, "K": 1 << 10}
MIB = UNITS["M"]


@dataclass(frozen=True)
class Result:
    """One timing, held against at most one reference. The fields are the CSV's columns."""

    device: str
    model: str
    name: str
    by: str
    size: int
    microseconds: float = 0
    gbps: float = 0
    reference: str = ""
    ratio: float = 0
    target: float = 0
    met: str = ""
    error: str = ""

    def timed(self, by: str, seconds: float) -> "Result":
        """The same work, done by another in that time."""
        moved = self.gbps * self.microseconds / 1e6
        return Result(
            self.device, self.model, self.name, by, self.size, seconds * 1e6, moved / seconds
        )

    def failed(self, by: str, cause: object) -> "Result":
        return Result(self.device, self.model, self.name, by, self.size, error=str(cause))

    def against(self, other: "Result", label: str, target: float) -> "Result":
        ratio = other.microseconds / self.microseconds
        return self.judged(label, ratio, target, ratio >= target)

    def judged(self, label: str, ratio: float, target: float, met: bool) -> "Result":
        verdict = "" if not target else "yes" if met else "no"
        return replace(self, reference=label, ratio=ratio, target=target, met=verdict)


def expect(condition: object, what: str) -> None:
    if not condition:
        raise RuntimeError(f"wrong result: expected {what}")


def median_seconds(work: Callable[[], object]) -> float:
    """After one untimed call: as many as fit in 20 ms, and three unless they take over 2 s."""
    work()
    seconds: list[float] = []
    while sum(seconds) < (2 if len(seconds) < 3 else 0.02):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def thread_counts() -> list[int]:
    """Those that the CPU backend is timed on, besides one."""
    cores = len(os.sched_getaffinity(0))
    return sorted({min(4, cores), cores} - {1})


def on_threads(count: int) -> str:
    return f"cpu, {count} thread{'s' * (count > 1)}"


def read(path: Path) -> list[Result]:
    kinds: dict[str, Any] = {field.name: field.type for field in fields(Result)}
    with path.open(newline="", encoding="utf-8") as file:
        lines = list(csv.DictReader(file))
    return [
        Result(**{key: kinds[key](text) for key, text in line.items() if text or kinds[key] is str})
        for line in lines
    ]


def size_text(size: int) -> str:
    return next(f"{size // bytes_} {unit}iB" for unit, bytes_ in UNITS.items() if size >= bytes_)


def standing(result: Result) -> str:
    verdict = "met" if result.met == "yes" else "MISSED"
    target = f" (target {result.target:g}, {verdict})" if result.target else ""
    return f"{result.reference}: {result.ratio:.2f}{target}"


def markdown(results: Iterable[Result]) -> str:
    """A table for each device, with a line for each timing. A row's peers follow it."""
    order: dict[object, int] = {}

    def place(r: Result) -> tuple[int, int, int, bool, str]:
        device = order.setdefault((r.device, r.model), len(order))
        return device, order.setdefault(r.name, len(order)), r.size, r.by != DEVBUF, r.by

    lines = []
    ordered = sorted(results, key=place)
    for device, rows in groupby(ordered, lambda r: f"{r.device}: {r.model}"):
        lines += [device, "", "| work | by | size | µs | GB/s | against |", "|-|-|-:|-:|-:|-|"]
        for _, group in groupby(rows, place):
            same = list(group)
            r = same[0]
            notes = r.error or "; ".join(standing(s) for s in same if s.reference)
            cells = [r.name, r.by, size_text(r.size), f"{r.microseconds:,.1f}", f"{r.gbps:,.1f}"]
            lines.append("| " + " | ".join([*cells, " ".join(notes.split())]) + " |")
        lines.append("")
    return "\n".join(lines)


def chart(results: list[Result], path: Path) -> None:
    """The first device's rows that a peer library ran, each at its largest size."""
    matplotlib = importlib.import_module("matplotlib")
    timed = [r for r in results if r.device == results[0].device and r.gbps]
    # The test case is drawn as users run it, through a fixture.
    timed += [replace(r, name=TEST_CASE) for r in timed if r.name == f"{TEST_CASE} cmocka"]
    colours = {DEVBUF: "#1f5fbf", "CUTLASS": "#76b900", "PyTorch": "#ee4c2c", "NumPy": "#4dabcf"}
    colours |= {"cuRAND": "#8c6bb1", "hipRAND": "#8c6bb1"}
    colours |= {"CK, rewritten": "#777777", "rocBLAS, rewritten": "#bbbbbb"}
    largest = {r.name: r.size for r in sorted(timed, key=lambda r: r.size) if r.by != DEVBUF}
    rates: dict[str, dict[str, float]] = {}
    for r in timed:
        if r.by in colours and r.size == largest.get(r.name):
            rates.setdefault(f"{r.name}, {size_text(r.size)}", {})[r.by] = r.gbps
    groups = {label: bars for label, bars in rates.items() if len(bars) > 1}
    if not groups:
        raise SystemExit(f"{path}: no peer ran on {results[0].device}, so there is nothing to draw")

    height = 1 + 0.17 * sum(len(bars) + 1 for bars in groups.values())
    figure = importlib.import_module("matplotlib.figure").Figure((8, height), layout="tight")
    axes = figure.subplots()
    top, middles = 0, []
    for bars in groups.values():
        names = sorted(bars, key=lambda by: -bars[by])
        lengths = [bars[by] for by in names]
        drawn = axes.barh(range(top, top + len(bars)), lengths, color=[colours[n] for n in names])
        labels = [f"{by}  {bars[by]:,.{int(bars[by] < 100)}f}" for by in names]
        axes.bar_label(drawn, labels, padding=3, fontsize=8)
        middles.append(top + (len(bars) - 1) / 2)
        top += len(bars) + 1
    axes.set_yticks(middles, list(groups))
    axes.set(xlabel="GB/s of bytes that must move", title=results[0].model, ylim=(top - 1, -1))
    axes.margins(x=0.22)
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": DEVBUF}):
        figure.savefig(path, dpi=120, metadata={"Date": None})


FORMATS = (".csv", ".json", ".md", ".svg", ".png")


def write(results: list[Result], path: Path) -> None:
    if path.suffix in (".svg", ".png"):
        chart(results, path)
        return
    with path.open("w", newline="", encoding="utf-8") as file:
        if path.suffix == ".md":
            file.write(markdown(results))
        elif path.suffix == ".json":
            json.dump([asdict(r) for r in results], file, indent=1)
        else:
            writer = csv.DictWriter(file, [field.name for field in fields(Result)])
            writer.writeheader()
            writer.writerows(map(asdict, results))
