"""NumPy and PyTorch as peers. Both do the same rows through the same code."""

import importlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from results import DEVBUF, MIB, TEST_CASE, Result, expect, median_seconds

TYPES = {"f32": ("float32", 4, 23), "f16": ("float16", 2, 10), "bf16": ("bfloat16", 2, 7)}


class NumPy:
    name = "NumPy"
    targets: dict[str, float] = {
        f"{work} {kind}": factor
        for work, factor in (("fill uniform", 2), ("fill normal", 4), ("compare", 5))
        for kind in ("f32", "f16")
    }

    def __init__(self) -> None:
        self.module: Any = importlib.import_module("numpy")
        self.place: dict[str, str] = {}
        self.seed(0)

    def seed(self, seed: int) -> None:
        self.generator = self.module.random.default_rng(seed)

    def draw(self, out: Any, normal: bool) -> None:
        """The fastest way: in place and in f32, for NumPy cannot draw f16."""
        wide = out if out.dtype == "float32" else self.module.empty(out.shape, "float32")
        if normal:
            self.generator.standard_normal(out=wide, dtype="float32")
        else:
            self.generator.random(out=wide, dtype="float32")
            wide *= 2
            wide -= 1
        if wide is not out:
            out[...] = wide

    def synchronise(self) -> None:
        """NumPy has finished when it returns."""


class PyTorch:
    name = "PyTorch"
    targets: dict[str, float] = {
        "fill uniform f32": 0,
        "fill uniform f16": 0,
        "fill normal f32": 0,
        "fill normal f16": 2,
        "fill normal bf16": 2,
        "compare f32": 10,
        "compare f16": 10,
        "compare exact f16": 0,
        "transpose f16": 0,
        TEST_CASE: 0,
    }

    def __init__(self, device: str) -> None:
        """`device` is devbuf's name. PyTorch calls every GPU cuda."""
        self.module: Any = importlib.import_module("torch")
        self.on_gpu = device != "cpu"
        self.place = {"device": "cuda:" + device.partition(":")[2] if self.on_gpu else "cpu"}
        if self.on_gpu and not self.module.cuda.is_available():
            raise ImportError("this PyTorch cannot use the GPU")
        self.generator = self.module.Generator(**self.place)

    def seed(self, seed: int) -> None:
        self.generator.manual_seed(seed)

    def draw(self, out: Any, normal: bool) -> None:
        if normal:
            out.normal_(0, 1, generator=self.generator)
        else:
            out.uniform_(-1, 1, generator=self.generator)

    def synchronise(self) -> None:
        if self.on_gpu:
            self.module.cuda.synchronize(self.place["device"])


Work = Iterator[Callable[[], object]]


class Trial:
    """Each kind of work sets up, yields what is timed, and then checks it."""

    def __init__(self, library: NumPy | PyTorch, row: Result) -> None:
        self.library, self.module = library, library.module
        dtype, width, mantissa = TYPES[row.name.split()[-1]]
        self.options = {"dtype": getattr(self.module, dtype), **library.place}
        self.count = row.size // width
        self.step = 2.0 ** (1 - mantissa)

    def poisoned(self) -> Any:
        return self.module.full((self.count,), float("nan"), **self.options)

    def uniform(self, seed: int) -> Any:
        out = self.module.empty(self.count, **self.options)
        self.library.seed(seed)
        self.library.draw(out, False)
        return out

    def close(self, got: Any, want: Any) -> bool:
        return bool(self.module.allclose(got, want, rtol=self.step, atol=self.step))

    @contextmanager
    def fill(self, normal: bool) -> Work:
        out = self.poisoned()
        yield lambda: self.library.draw(out, normal)
        expect(0.9 < float(abs(out).max()) < 9, "every element written, and in range")

    @contextmanager
    def compare(self, exact: bool) -> Work:
        want = self.uniform(7)
        got = want * (1 if exact else 1 + self.step / 2)
        same = self.module.equal if exact else self.close
        yield lambda: expect(same(got, want), "a match")
        got[-1] = 5
        expect(not same(got, want), "the planted mismatch to be found")

    @contextmanager
    def transpose(self) -> Work:
        side = 1 << (self.count.bit_length() - 1) // 2
        source, out = self.uniform(7).reshape(side, -1).T, self.poisoned().reshape(-1, side)
        yield lambda: out.copy_(source)
        expect((out == source).all(), "the transpose")

    @contextmanager
    def test_case(self) -> Work:
        ready = self.uniform(7)

        def case(seed: int) -> bool:
            self.library.seed(seed)
            c, a, b, _ = [self.module.empty(self.count, **self.options) for _ in range(4)]
            for operand in c, a, b:
                self.library.draw(operand, False)
            return self.close(c, ready)

        yield lambda: expect(case(7), "a match")
        expect(not case(8), "other data to mismatch")

    def seconds(self, name: str) -> float:
        with {
            "fill uniform": lambda: self.fill(False),
            "fill normal": lambda: self.fill(True),
            "compare": lambda: self.compare(False),
            "compare exact": lambda: self.compare(True),
            "transpose": self.transpose,
            "test case": self.test_case,
        }[name.rpartition(" ")[0]]() as work:

            def finished() -> None:
                work()
                self.library.synchronise()

            return median_seconds(finished)


def target_for(library: NumPy | PyTorch, row: Result) -> float:
    """A whole test case keeps the target that devbuf-bench gave it against the other peers."""
    if isinstance(library, NumPy):
        return library.targets[row.name]
    if not library.on_gpu:
        return 0
    if row.name.startswith(TEST_CASE):
        return row.target if row.reference == "fastest peer" else 0
    return library.targets[row.name] if row.size >= 256 * MIB else 0


def race(library: NumPy | PyTorch, results: Iterable[Result]) -> Iterator[Result]:
    """Does the rows that devbuf did and the library knows, and holds devbuf against it."""
    rows = {(r.name, r.size): r for r in results if r.by == DEVBUF and not r.error}
    for row in rows.values():
        if row.name not in library.targets:
            continue
        try:
            peer = row.timed(library.name, Trial(library, row).seconds(row.name))
        except (RuntimeError, MemoryError) as cause:
            yield row.failed(library.name, cause)
        else:
            yield peer
            for own in rows.values():
                in_fixture = row.name == TEST_CASE and own.name.startswith(TEST_CASE)
                if own is row or (in_fixture and own.size == row.size):
                    yield own.against(peer, library.name, target_for(library, own))
