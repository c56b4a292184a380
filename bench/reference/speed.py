#!/usr/bin/env python3
"""Times devbuf_judge against an f64 reference with assert_close in PyTorch, on bf16 outputs.

usage: speed.py [--kernels]    the option also lists the time of each of devbuf's kernels
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import library as devbuf
import torch
import torch.nn.functional as F
from library import ref


def milliseconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        torch.cuda.synchronize()
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append(1000 * (time.perf_counter() - start))
    return min(times)


def race(name: str, kernel: Callable[..., Any], want: Any, *operands: torch.Tensor) -> None:
    got = kernel(*operands)

    def with_torch() -> None:
        exact = kernel(*(x.double() for x in operands))
        torch.testing.assert_close(got, exact.to(got.dtype), rtol=0.016, atol=0.02)

    own, peer = milliseconds(lambda: devbuf.judge(got, want), 4), milliseconds(with_torch, 4)
    verdict = devbuf.judge(got, want).word()
    print(f"| {name} | {own:.1f} | {peer:.1f} | {peer / own:.2f} | {verdict} |")
    if "--kernels" in sys.argv:
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            devbuf.judge(got, want)
        for event in profile.key_averages():
            if event.device_time_total:
                print(f"    {event.device_time_total / 1000:8.2f} {event.count:5} {event.key[:60]}")
    devbuf.OPERANDS.clear()


def normal(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def causal_attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


def convolve(x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
    return devbuf.channels_last(F.conv2d(x, w, padding=1))


def long_attention() -> None:
    q, k, v = (normal(1, 1, 32768, 128) for _ in "qkv")
    got, want = causal_attention(q, k, v), devbuf.attention(q, k, v, True)
    devbuf.check(devbuf.LIBRARY.devbuf_trim(devbuf.DEVICE))
    torch.cuda.synchronize()
    free, start = torch.cuda.mem_get_info()[0], time.perf_counter()
    verdict = devbuf.judge(got, want).word()
    seconds, kept = time.perf_counter() - start, (free - torch.cuda.mem_get_info()[0]) >> 20
    print(
        f"attention over 32,768 tokens: {verdict} in {seconds:.2f} s; {kept} MiB left in the pool"
    )


def main() -> None:
    print(torch.cuda.get_device_name(), "and PyTorch", torch.__version__)
    print("| check | devbuf, ms | PyTorch, ms | speed-up | verdict |\n|---|--:|--:|--:|---|")
    x, n = normal(32768, 4096), (4096,)
    race("softmax, 32,768 x 4,096", lambda x: x.softmax(-1), ref("softmax", x, -1), x)
    race("RMSNorm", lambda x: F.rms_norm(x, n, eps=1e-5), ref("rms_norm", x, -1, 1e-5), x)
    race("LayerNorm", lambda x: F.layer_norm(x, n), ref("layer_norm", x, -1, 1e-5), x)
    q, k, v = (normal(1, 8, 4096, 128) for _ in "qkv")
    want = devbuf.attention(q, k, v, True)
    race("causal attention, 8 x 4,096 x 128", causal_attention, want, q, k, v)
    x, w = normal(16, 128, 56, 56), normal(128, 128, 3, 3)
    want = devbuf.convolution(x, w, 1, 1, 1)
    race("3 x 3 convolution, 16 x 56 x 56 x 128", convolve, want, x, w)
    long_attention()


if __name__ == "__main__":
    main()
