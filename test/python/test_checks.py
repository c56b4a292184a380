"""Assertions, fills, digests and files, and what bad arguments to them give."""

import copy
import math
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy
import pytest
import safetensors.torch
import torch

import devbuf
from devbuf import ref


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_the_default_tolerance_suits_the_type(dtype: torch.dtype) -> None:
    want = torch.randn(100, 100, dtype=torch.float64)
    devbuf.assert_close(want.to(dtype), want)
    devbuf.assert_close(want.to(dtype), want.cpu().numpy())
    with pytest.raises(devbuf.Failure, match="mismatch") as caught:
        devbuf.assert_close((want * 1.05).to(dtype), want)
    assert caught.value.report is not None and caught.value.report.mismatches > 5000


def test_a_tolerance_may_be_given() -> None:
    want = torch.arange(1.0, 101)
    rows: list[tuple[torch.Tensor, dict[str, float], dict[str, float]]] = [
        (want + 0.25, dict(atol=0.25), dict(atol=0.2)),
        (want * 1.25, dict(rtol=0.25), dict(rtol=0.2)),
        (want.nextafter(want * 2), dict(ulps=1), dict(ulps=0)),
    ]
    for got, passes, fails in rows:
        assert devbuf.compare(got, want, **passes) and not devbuf.compare(got, want, **fails)
    want[3] = math.nan
    assert devbuf.compare(want.clone(), want, equal_nan=True)
    assert not devbuf.compare(want.clone(), want)


def test_a_match_that_proves_nothing_is_no_pass() -> None:
    want = torch.full((100,), math.inf)
    with pytest.raises(AssertionError, match="inconclusive"):
        devbuf.assert_close(want.clone(), want)
    devbuf.assert_close(want.clone(), want, meant=True)
    with pytest.raises(AssertionError, match="same memory"):
        devbuf.assert_close(want, want)
    with pytest.raises(AssertionError, match="shape"):
        devbuf.assert_close(torch.ones(3), torch.ones(4))


def test_a_fill_depends_on_its_seed_and_not_on_the_layout_or_device() -> None:
    arrays = [torch.empty(30, 20), torch.empty(20, 30).T, numpy.empty((30, 20), "float32")]
    for array in arrays:
        devbuf.fill(array, devbuf.normal(5, 2), seed=7)
    assert len(set(map(devbuf.digest, arrays))) == 1
    assert abs(arrays[2].mean() - 5) < 0.3 and abs(arrays[2].std() - 2) < 0.3
    devbuf.fill(arrays[0], devbuf.normal(5, 2), seed=8)
    assert len(set(map(devbuf.digest, arrays))) == 2


@pytest.mark.parametrize(
    "pattern, want",
    [
        (devbuf.constant(2.5), [[2.5, 2.5], [2.5, 2.5]]),
        (devbuf.constant_bits(0x3F800000, alternate=True), [[1, -1], [-1, 1]]),
        (devbuf.diagonal(), [[1, 0], [0, 1]]),
        (devbuf.integer(3, 3, triangle="lower", write_implied=True), [[3, 0], [3, 3]]),
        (devbuf.uniform(4, 4, band=(0, 1), write_implied=True), [[4, 4], [0, 4]]),
        (devbuf.sequence(1, 2, symmetry="symmetric"), [[1, 3], [3, 7]]),
    ],
)
def test_patterns_take_their_modifiers(pattern: devbuf.Pattern, want: list[list[float]]) -> None:
    assert devbuf.tensor((2, 2), "f32", pattern).numpy().tolist() == want


def test_a_copy_converts_and_may_saturate() -> None:
    to = torch.empty(2, 2, dtype=torch.float8_e4m3fn)
    devbuf.copy(to, [1.0, 1000.0], saturate=True)
    assert to.float().tolist() == [[1, 448], [1, 448]]


@pytest.mark.parametrize("device", [None, "cpu", torch.device(devbuf.tensor(0, "u8").device)])
def test_a_stray_write_beside_a_tensor_is_found(device: object) -> None:
    x = devbuf.tensor((2, 3), "f32", strides=(4, 1), device=device)
    x.torch().zero_()
    devbuf.check()
    x.torch().as_strided((4,), (1,)).zero_()
    with pytest.raises(devbuf.Failure, match="padding"):
        devbuf.check()


def test_files_agree_with_numpy_and_safetensors(tmp_path: Path) -> None:
    x, y = torch.randn(3, 5).T, torch.randn(7).bfloat16()
    devbuf.save(tmp_path / "x.npy", x)
    assert numpy.load(tmp_path / "x.npy").tolist() == x.tolist()
    path = tmp_path / "both.safetensors"
    devbuf.save(path, {"x": x, "ÿ": y}, {"kernel": "söftmax"})
    assert safetensors.torch.load_file(path)["ÿ"].tolist() == y.tolist()
    assert safetensors.safe_open(path, "pt").metadata()["kernel"] == "söftmax"
    assert sorted(devbuf.tensor_names(path)) == ["x", "ÿ"]
    assert devbuf.digest(devbuf.load(path, "ÿ")) == devbuf.digest(y)
    wide = torch.empty(7, dtype=torch.float64)
    devbuf.load_into(wide, path, "ÿ")
    assert wide.tolist() == y.tolist()


def test_the_cpu_is_the_last_device() -> None:
    assert devbuf.devices()[-1] == "cpu"


def test_a_long_call_lets_other_threads_run() -> None:
    """With forced switches put off, the other thread can run only if the call gives up the GIL."""
    x, may_run, has_run = numpy.ones(1 << 22), threading.Event(), []
    thread = threading.Thread(target=lambda: has_run.append(may_run.wait()))
    interval = sys.getswitchinterval()
    thread.start()
    sys.setswitchinterval(1000)
    try:
        may_run.set()
        assert any(devbuf.digest(x) and has_run for _ in range(200))
    finally:
        sys.setswitchinterval(interval)
        thread.join()


X = numpy.ones((2, 3), "float32")


@pytest.mark.parametrize(
    "call, kind, words",
    [
        (lambda: devbuf.tensor(4, "fp8"), ValueError, "ambiguous"),
        (lambda: devbuf.tensor(4, "f32\0"), ValueError, "null"),
        (lambda: devbuf.tensor(-4, "f32"), ValueError, "-4"),
        (lambda: devbuf.tensor([1] * 99, "f32"), ValueError, "99"),
        (lambda: devbuf.tensor(1 << 70, "f32"), OverflowError, ""),
        (lambda: devbuf.tensor(1 << 50, "f32"), devbuf.OutOfMemory, ""),
        (lambda: devbuf.tensor([2.5], "f32"), TypeError, "float"),  # type: ignore[list-item]
        (lambda: devbuf.tensor((2, 2), "f32", strides=[1]), ValueError, "strides"),
        (lambda: devbuf.tensor(4, "f32", device="abacus"), ValueError, "abacus"),
        (lambda: devbuf.tensor(4, "f32", device="amd:99"), RuntimeError, "amd"),
        (lambda: devbuf.tensor(4, "e4m3", devbuf.constant(1e9)), ValueError, "e4m3"),
        (lambda: devbuf.normal(sparcity=0.5), TypeError, "sparcity"),
        (lambda: devbuf.normal(triangle="left"), ValueError, "left"),
        (lambda: devbuf.fill(X, 3), TypeError, "pattern"),  # type: ignore[arg-type]
        (lambda: devbuf.fill([1.0], devbuf.normal()), ValueError, "cannot be written"),
        (lambda: devbuf.Case(seed=-1), OverflowError, "negative"),
        (lambda: devbuf.Case(trials=-1), ValueError, "-1 trials"),
        (lambda: devbuf.Case().output(4, "f32", aligment=4), TypeError, "no option .aligment"),
        (lambda: devbuf.Case().output(4, "f32", alignment=3), ValueError, "power of two"),
        (lambda: devbuf.Case().output((2, 4), "f32").set_rows([1]), ValueError, "row counts"),
        (lambda: devbuf.Case().input(4, "f32").want(1), ValueError, "no output"),
        (lambda: devbuf.digest(None), TypeError, "NoneType"),
        (lambda: devbuf.digest(numpy.array(["text"])), ValueError, "unknown type"),
        (lambda: devbuf.digest(X.astype(">f4")), NotImplementedError, ">f4"),
        (lambda: devbuf.digest(torch.ones(3, device="meta")), Exception, "meta"),
        (lambda: devbuf.view(X, "f64"), ValueError, ""),
        (lambda: devbuf.load("no such file.npy"), OSError, "no such file.npy"),
        (lambda: devbuf.save("x.safetensors", {None: X}), TypeError, "strings"),
        (lambda: devbuf.compare(X, ref.exp(X), atol=1), TypeError, "own error"),
        (lambda: devbuf.compare(X, X + 1, atol=1, ulps=1), TypeError, "either"),
        (lambda: devbuf.compare(X, X + 1, atl=1), TypeError, "atl"),
        (lambda: ref.matmul(X, X), ValueError, r"\(2, 3\) and \(2, 3\)"),
        (lambda: ref.sum(X, 2), ValueError, "no axis 2"),
        (lambda: ref.sum(X, 1 << 32), OverflowError, "32 bits"),
        (lambda: ref.reshaped(1, [1] * 999), ValueError, "999"),
        (lambda: ref.permuted(X, [0]), ValueError, "order"),
        (lambda: ref.claiming(X, accumulatr="f16"), TypeError, "accumulatr"),
        (lambda: ref.convolution(X, X, stride=(1, 1, 1, 1)), ValueError, "each of"),
        (lambda: bool(ref.value(X) == 1), TypeError, "truth"),
        (lambda: copy.deepcopy(devbuf.view(X)), TypeError, "copied"),
    ],
)
def test_a_bad_argument_is_an_exception(
    call: Callable[[], Any], kind: type[Exception], words: str
) -> None:
    with pytest.raises(kind, match=words or None):
        call()
