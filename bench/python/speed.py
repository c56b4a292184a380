#!/usr/bin/env python3
"""Times devbuf through Python on the GPU, beside the same check and the same test in PyTorch."""

import statistics
import time
from collections.abc import Callable

import torch

import devbuf

# From 4 KiB to 256 MiB of bf16.
SHAPES = [(8, 256), (32, 1024), (37, 1000), (256, 2048), (2048, 4096), (32768, 4096)]


def microseconds(*functions: Callable[[], object]) -> list[float]:
    """The median of each. They take turns, for a quarter of a second or five rounds."""
    times: list[list[float]] = [[] for _ in functions]
    for function in functions * 2:
        function()
    end = time.perf_counter() + 0.25
    while len(times[0]) < 5 or time.perf_counter() < end:
        for function, own in zip(functions, times):
            torch.cuda.synchronize()
            start = time.perf_counter()
            function()
            own.append(1e6 * (time.perf_counter() - start))
    return [statistics.median(own) for own in times]


def race(name: str, shape: tuple[int, int], *functions: Callable[[], object]) -> None:
    own, peer = microseconds(*functions)
    size = f"{shape[0]:,} x {shape[1]:,} ({2 * shape[0] * shape[1] >> 10:,} KiB)"
    print(f"| {name} | {size} | {own:,.0f} | {peer:,.0f} | {peer / own:.1f} |", flush=True)


def race_assertions(shape: tuple[int, int]) -> None:
    want = torch.randn(shape, device="cuda", dtype=torch.bfloat16)
    got = want.clone()
    race(
        "`assert_close`",
        shape,
        lambda: devbuf.assert_close(got, want),
        lambda: torch.testing.assert_close(got, want),
    )


def softmax_with_devbuf(shape: tuple[int, int]) -> None:
    with devbuf.Case(seed=42, trials=1) as case:
        x = case.input(shape, "bf16", devbuf.normal(0, 1))
        y = case.output(shape, "bf16")
        y.want(devbuf.ref.softmax(x, -1))
        for _ in case.trials():
            torch.softmax(torch.from_dlpack(x), -1, out=torch.from_dlpack(y))


def softmax_with_pytorch(shape: tuple[int, int]) -> None:
    torch.manual_seed(42)
    x = torch.randn(shape, device="cuda", dtype=torch.bfloat16)
    y = torch.empty_like(x)
    torch.softmax(x, -1, out=y)
    torch.testing.assert_close(y, torch.softmax(x.double(), -1).to(y.dtype))


def race_tests(shape: tuple[int, int]) -> None:
    race(
        "a test of softmax",
        shape,
        lambda: softmax_with_devbuf(shape),
        lambda: softmax_with_pytorch(shape),
    )


def main() -> None:
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print("| what | bf16 | devbuf, us | PyTorch, us | speed-up |\n|---|---|--:|--:|--:|")
    for run in race_assertions, race_tests:
        for shape in SHAPES:
            run(shape)


if __name__ == "__main__":
    main()
