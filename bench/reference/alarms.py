#!/usr/bin/env python3
"""Judges PyTorch's GPU kernels on seeded shapes and data. None may fail.

usage: alarms.py [RUNS]
"""

import collections
import math
import random
import sys
from collections.abc import Callable
from typing import Any

import devbuf
import torch
import torch.nn.functional as F
from devbuf import ref
from torch.nn.attention import SDPBackend, sdpa_kernel

Draw = Callable[..., torch.Tensor]
Outcome = tuple[str, torch.Tensor, Any]

DATA: dict[str, Callable[[int], torch.Tensor]] = {
    "normal": lambda n: torch.randn(n),
    "signed": lambda n: torch.rand(n) * 2 - 1,
    "positive": lambda n: torch.rand(n),
    "small": lambda n: torch.randn(n) / 50,
    "integers": lambda n: torch.randint(-3, 4, (n,)).float(),
    "constant": lambda n: torch.randn(1).repeat(n),
    "sequence": lambda n: torch.linspace(-0.3, 1, n),
}


def size(most: int, step: int = 1) -> int:
    return step * int(math.exp(random.uniform(0, math.log(most / step + 1))))


def rows(draw: Draw) -> Outcome:
    x = draw(size(64), size(131072))
    n = x.shape[-1:]
    name, got, extra = random.choice(
        [
            ("softmax", x.softmax(-1), ()),
            ("log_softmax", x.log_softmax(-1), ()),
            ("sum", x.sum(-1), ()),
            ("mean", x.mean(-1), ()),
            ("norm2", x.norm(dim=-1), ()),
            ("rms_norm", F.rms_norm(x, n, eps=1e-5), (1e-5,)),
            ("layer_norm", F.layer_norm(x, n), (1e-5,)),
        ]
    )
    return name, got, getattr(ref, name)(x, -1, *extra)


def activation(draw: Draw) -> Outcome:
    x = draw(size(1 << 20)) * 4
    gelu_tanh = F.gelu(x, approximate="tanh")
    results = {"gelu": F.gelu(x), "gelu_tanh": gelu_tanh, "silu": F.silu(x), "sigmoid": x.sigmoid()}
    name, got = random.choice(list(results.items()))
    return name, got, getattr(ref, name)(x)


def gemm(draw: Draw) -> Outcome:
    m, n, k = size(512), size(512), size(32768)
    a, b, c = draw(m, k), draw(k, n), draw(n)
    tf32 = a.dtype == torch.float32 and random.random() < 0.3
    torch.backends.cuda.matmul.allow_tf32 = tf32
    name, got, want = "matmul", a @ b, ref.matmul(a, b)
    if random.random() < 0.5:
        name, got, want = "addmm", torch.addmm(c, a, b), ref.addmm(1, a, b, 1, c)
    torch.backends.cuda.matmul.allow_tf32 = False
    if tf32:
        want = ref.claiming(want, multiplier="tf32")
    return f"{name} {m} x {n} x {k}" + " tf32" * tf32, got, want


def fp8_gemm(draw: Draw) -> Outcome:
    m, n, k = size(256, 16), size(256, 16), size(16384, 16)
    a, b = draw(m, k).to(torch.float8_e4m3fn), draw(n, k).to(torch.float8_e4m3fn).t()
    fast, one = random.random() < 0.5, torch.ones(())
    got = torch._scaled_mm(a, b, one, one, out_dtype=torch.float32, use_fast_accum=fast)
    want = ref.claiming(ref.matmul(a, b), accumulator_bits=14 * fast)
    return f"fp8 K={k} fast={fast}", got, want


def blas(draw: Draw) -> Outcome:
    a = draw(size(256), size(65536))
    x, y = draw(a.shape[1]), draw(a.shape[1])
    if random.random() < 0.5:
        return f"dot {len(x)}", x.dot(y), ref.dot(x, y)
    return f"gemv {tuple(a.shape)}", a.mv(x), ref.matmul(a, x[:, None])


def trsm(draw: Draw) -> Outcome:
    n = size(1024)
    a = draw(n, n).float()
    a, b = a / (1 + a.abs().sum(-1, True)) + 2 * torch.eye(n), draw(n, size(64)).float()
    x = torch.linalg.solve_triangular(a, b, upper=False)
    return f"trsm {n}", x, ref.trsm(1, a, "lower", b, ref.result_of(x))


def attention(draw: Draw) -> Outcome:
    n, d, causal = size(2048), random.choice([32, 64, 128]), random.random() < 0.5
    q, k, v = (draw(1, 2, n, d) for _ in "qkv")
    backends = ["MATH"] + ["EFFICIENT_ATTENTION"] * (q.dtype != torch.float64)
    backends += ["FLASH_ATTENTION", "CUDNN_ATTENTION"] * (q.element_size() == 2 and n > 1)
    backend = random.choice(backends)
    with sdpa_kernel(getattr(SDPBackend, backend)):
        got = F.scaled_dot_product_attention(q, k, v, is_causal=causal)
    return f"attention {backend} {n} x {d} {causal}", got, ref.attention(q, k, v, causal=causal)


def convolution(draw: Draw) -> Outcome:
    groups, stride, taps = random.choice([1, 1, 4]), random.choice([1, 2]), random.choice([1, 3])
    x = draw(size(4), size(128) * groups, size(32), size(32))
    w = draw(size(32) * groups, x.shape[1] // groups, taps, taps)
    got = F.conv2d(x, w, None, stride, taps // 2, 1, groups).permute(0, 2, 3, 1)
    x, w = x.permute(0, 2, 3, 1), w.permute(0, 2, 3, 1)
    want = ref.convolution(x, w, stride=stride, padding=taps // 2, groups=groups)
    return f"convolution {tuple(x.shape)} {tuple(w.shape)} {stride}", got, want


def top_k(draw: Draw) -> Outcome:
    x = draw(size(64), size(4096))
    got = x.topk(size(min(x.shape[1], 64))).indices
    return "top_k", got, ref.top_indices(x, -1, ref.result_of(got))


def main() -> int:
    torch.set_default_device("cuda")
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    kernels = [rows, rows, activation, gemm, fp8_gemm, blas, trsm, attention, convolution, top_k]
    verdicts: collections.Counter[tuple[str, str]] = collections.Counter()
    for seed in range(int(sys.argv[1]) if len(sys.argv) > 1 else 2000):
        random.seed(seed)
        torch.manual_seed(seed)
        data, kernel = random.choice(list(DATA)), kernels[seed % len(kernels)]
        dtype = random.choice([torch.float64, torch.float32, torch.float16, torch.bfloat16])

        def draw(*shape: int) -> torch.Tensor:
            return DATA[data](math.prod(shape)).reshape(shape).to(dtype)

        name, got, want = kernel(draw)
        report = devbuf.compare(got, want)
        verdicts[kernel.__name__, report.verdict] += 1
        if report.verdict == "fail":
            print(f"run {seed}: {name}, {dtype}, {data}", *str(report).split("\n")[:6], sep="\n")
    for (name, word), count in sorted(verdicts.items()):
        print(f"{name:12} {word:13} {count}")
    return any(word == "fail" for _, word in verdicts)


if __name__ == "__main__":
    sys.exit(main())
