#!/usr/bin/env python3
"""Runs PyTorch's and Triton's GPU kernels as cases, on seeded shapes and data.

No right kernel may fail, and no planted bug should pass. Each reference is the plain PyTorch that a
user would write. To repeat one case: --first SEED --runs 1.
"""

import argparse
import collections
import concurrent.futures
import functools
import math
import multiprocessing
import random
import sys
from collections.abc import Callable
from typing import Any

import kernels
import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

import devbuf
from devbuf import ref

DATA = {
    "normal": devbuf.normal(0, 1),
    "signed": devbuf.uniform(-1, 1),
    "positive": devbuf.uniform(0, 1),
    "small": devbuf.normal(0, 0.02),
    "wide": devbuf.normal(0, 4),
    "offset": devbuf.normal(3, 1),
    "sparse": devbuf.normal(0, 1, sparsity=0.8),
    "integers": devbuf.integer(-3, 3),
    "sine": devbuf.sine(),
}


class Run:
    """One case, and the choices that its seed makes."""

    def __init__(self, seed: int, case: devbuf.Case) -> None:
        self.case, self.random = case, random.Random(seed)
        self.dtype = self.pick(torch.float32, torch.float16, torch.bfloat16)
        self.data = self.pick(*DATA, "ramp")
        self.name, self.notes, self.bug = "", [str(self.dtype), self.data], 0

    def pick(self, *choices: Any) -> Any:
        return self.random.choice(choices)

    def size(self, most: int, least: int = 1, step: int = 1) -> int:
        span = math.log(least / step), math.log(most / step + 1)
        return step * int(math.exp(self.random.uniform(*span)) + 1e-9)

    def input(self, *shape: int, dtype: Any = None, **options: Any) -> devbuf.Buffer:
        self.notes.append(str(shape))
        ramp = devbuf.sequence(-0.3, 1.3 / math.prod(shape))
        return self.case.input(shape, dtype or self.dtype, DATA.get(self.data, ramp), **options)

    def check(self, name: str, function: Callable[..., Any], *inputs: Any, **claims: Any) -> None:
        """The function is the kernel on tensors, and its own reference on buffers."""
        self.name = name
        want = ref.claiming(function(*inputs), **claims)
        self.judge(want, function, *inputs)

    def judge(self, want: devbuf.Ref, kernel: Callable[..., Any], *inputs: Any) -> None:
        y = self.case.output(want.shape, self.dtype)
        y.want(want)
        for _ in self.case.trials():
            y.take(kernel(*map(torch.from_dlpack, inputs)))

    def plant(self, name: str, bugs: list[str]) -> None:
        """Bugs get data and sizes at which they change the result."""
        self.bug = self.pick(0, 0, 0, 1, 2, 3)
        self.name = f"Triton {name}" + (f", which {bugs[self.bug - 1]}" if self.bug else "")
        if self.bug:
            self.data = self.notes[1] = self.pick("normal", "signed")


def softmax(run: Run) -> None:
    x, axis = run.input(run.size(64), run.size(131072, 2)), -1
    if run.pick(True, False, False):
        x, axis = run.input(run.size(8), run.size(4096, 2), run.size(64)), 1
    function = run.pick(torch.softmax, torch.log_softmax)
    run.check(function.__name__, lambda x: function(x, axis), x)


def coarse_norm(x: Any, groups: int, weight: Any, bias: Any) -> Any:
    """PyTorch's group_norm stores each group's mean and 1 / sigma in the type of x."""
    rows = x.reshape(len(x), groups, -1)
    mean, variance = rows.mean(-1, keepdim=True), rows.var(-1, unbiased=False, keepdim=True)
    normal = (rows - mean.to(x.dtype)) * torch.rsqrt(variance + 1e-5).to(x.dtype)
    return normal.reshape(x.shape) * weight[:, None] + bias[:, None]


def norm(run: Run) -> None:
    n = run.size(65536, 4)
    kind = run.pick("layer_norm", "rms_norm", "group_norm")
    if kind == "group_norm":
        groups = run.size(8)
        x = run.input(run.size(8), groups * run.size(16), run.size(2048, 4))
        weight, bias = run.input(x.shape[1]), run.input(x.shape[1])
        run.name, reference = kind, F.group_norm if run.dtype == torch.float32 else coarse_norm
        want = reference(x, groups, weight, bias)
        run.judge(want, lambda x, w, b: F.group_norm(x, groups, w, b), x, weight, bias)
    elif kind == "rms_norm":
        x, weight = run.input(run.size(64), n), run.input(n)
        run.check(kind, lambda x, w: F.rms_norm(x, (n,), w, 1e-6), x, weight)
    else:
        x, weight, bias = run.input(run.size(64), n), run.input(n), run.input(n)
        run.check(kind, lambda x, w, b: F.layer_norm(x, (n,), w, b), x, weight, bias)


def reduction(run: Run) -> None:
    function = run.pick(torch.sum, torch.mean, torch.var, torch.linalg.vector_norm)
    x, axis = run.input(run.size(2048, 2), run.size(2048, 2)), run.pick(0, 1)
    run.check(function.__name__, lambda x: function(x, dim=axis), x)


def activation(run: Run) -> None:
    functions: dict[str, Callable[..., Any]] = {
        "gelu": F.gelu,
        "gelu_tanh": functools.partial(F.gelu, approximate="tanh"),
        **{f.__name__: f for f in (F.silu, torch.sigmoid, torch.tanh, F.softplus, F.mish, F.elu)},
    }
    name = run.pick("gelu", "gelu", "gelu_tanh", "gelu_tanh", *functions)
    run.check(name, functions[name], run.input(run.size(1 << 20, 16)))


def composition(run: Run) -> None:
    """Several of PyTorch's kernels in a row, each of which rounds its result."""
    functions: dict[str, Callable[..., Any]] = {
        "SwiGLU": lambda a, b: F.silu(a) * b,
        "RMSNorm": lambda a, b: a * torch.rsqrt(a.pow(2).mean(-1, keepdim=True) + 1e-5) * b[0],
        "attention": lambda a, b: torch.softmax(a @ b.T / a.shape[1] ** 0.5, -1) @ b,
    }
    name, shape = run.pick(*functions), (run.size(512, 2), run.size(256, 8))
    run.check(f"{name}, spelled out", functions[name], run.input(*shape), run.input(*shape))


def top_k(run: Run) -> None:
    run.name, x = "topk", run.input(run.size(64), run.size(8192, 2))
    k = run.size(min(x.shape[1], 64))
    values = run.case.output((len(x), k), run.dtype)
    indices = run.case.output((len(x), k), torch.int64)
    indices.want(ref.top_indices(x, -1, ref.result_of(indices)))
    values.want(ref.gather(x, -1, ref.result_of(indices)))
    for _ in run.case.trials():
        torch.topk(torch.from_dlpack(x), k, out=(values.torch(), indices.torch()))


def vector_product(run: Run) -> None:
    n = run.size(65536)
    function, left = run.pick((torch.dot, (n,)), (torch.mv, (run.size(256), n)))
    run.check(function.__name__, function, run.input(*left), run.input(n))


def triangular_solve(run: Run) -> None:
    run.name, run.dtype, n = (
        "solve_triangular",
        run.pick(torch.float32, torch.float64),
        run.size(1024),
    )
    a = run.case.input((n, n), run.dtype, devbuf.uniform(-1 / n, 1 / n))
    a.torch().diagonal().add_(2)
    b = run.input(n, run.size(64))
    x = run.case.output(b.shape, run.dtype)
    x.want(ref.trsm(1, a, "lower", b, ref.result_of(x)))
    for _ in run.case.trials():
        x.take(torch.linalg.solve_triangular(a.torch(), b.torch(), upper=False))


def allow_coarse_products(allowed: bool) -> None:
    """Whether cuBLAS may multiply f32 in tf32, and add the parts of a split sum in 16 bits."""
    settings = torch.backends.cuda.matmul
    settings.allow_tf32 = allowed
    settings.allow_fp16_reduced_precision_reduction = allowed
    settings.allow_bf16_reduced_precision_reduction = allowed


def linear(run: Run) -> None:
    m, n, k = run.size(512), run.size(512), run.size(8192)
    inputs = run.input(m, k), run.input(n, k), run.input(n)
    is_coarse, is_f32 = run.pick(False, True), run.dtype == torch.float32
    claims = {"multiplier": "tf32"} if is_f32 else {"partial": run.dtype, "splits": 32}
    allow_coarse_products(is_coarse)
    name = "linear" + (", in tf32" if is_f32 else ", split in 16 bits") * is_coarse
    run.check(name, F.linear, *inputs[: run.pick(2, 3)], **(claims if is_coarse else {}))


def convolution(run: Run) -> None:
    axes, groups, taps = run.pick(1, 2, 2, 2, 3), run.pick(1, 1, 4), run.pick(1, 3, 3, 5)
    stride, dilation = run.pick(1, 1, 2), run.pick(1, 1, 1, 2)
    extents = [run.size({1: 1024, 2: 40, 3: 12}[axes]) for _ in range(axes)]
    x = run.input(run.size(4), run.size(64) * groups, *extents)
    weight = run.input(run.size(32) * groups, x.shape[1] // groups, *[taps] * axes)
    inputs = [x, weight, run.input(len(weight))][: run.pick(2, 3)]
    function = functools.partial(
        getattr(F, f"conv{axes}d"),
        stride=stride,
        padding=taps // 2 * dilation,
        dilation=dilation,
        groups=groups,
    )
    run.notes.append(str(function.keywords))
    # cuDNN multiplies f32 in tf32 by default.
    claims = {"multiplier": "tf32"} if run.dtype == torch.float32 else {}
    run.check(f"conv{axes}d", function, *inputs, **claims)


def scaled_mm(run: Run) -> None:
    if run.pick(False, False, True):
        return block_scaled_mm(run)
    m, n, k = run.size(512, 16, 16), run.size(512, 16, 16), run.size(16384, 16, 16)
    by_row, fast = run.pick(False, True), run.pick(False, True)
    run.dtype = torch.bfloat16 if by_row else run.dtype
    a = run.input(m, k, dtype=run.pick("e4m3", "e4m3", "e4m3" if by_row else "e5m2"))
    b = run.input(k, n, dtype="e4m3", strides=(1, k))
    shapes = [(m, 1), (1, n)] if by_row else [(), ()]
    scales = [run.case.input(shape, "f32", devbuf.uniform(0.05, 0.5)) for shape in shapes]
    function = functools.partial(torch._scaled_mm, out_dtype=run.dtype, use_fast_accum=fast)
    run.notes.append(f"{a.dtype} to {run.dtype}, by row: {by_row}, fast: {fast}")
    run.check("_scaled_mm", function, a, b, *scales)


def block_scaled_mm(run: Run) -> None:
    m, n, k = run.size(512, 128, 128), run.size(512, 128, 128), run.size(16384, 512, 512)
    of_a, of_b = run.pick((1, 1), (1, 128), (128, 1))
    orders = {1: "column_major", 128: "row_major"}
    a = run.case.scaled_input((m, k), "e4m3", devbuf.per_block(of_a, 128, order=orders[of_a]))
    b = run.case.scaled_input((n, k), "e4m3", devbuf.per_block(of_b, 128, order=orders[of_b]))
    run.name, run.notes[1] = "_scaled_mm by blocks", f"{m} x {n} x {k}, rows {of_a} and {of_b}"

    def kernel(a: Any, b: Any, scale_a: Any, scale_b: Any) -> Any:
        return torch._scaled_mm(a, b.T, scale_a, scale_b.T, out_dtype=run.dtype)

    run.judge(a @ b.T, kernel, a.values, b.values, a.scales, b.scales)


def attention(run: Run) -> None:
    backends = ["MATH", "EFFICIENT_ATTENTION"]
    backends += ["FLASH_ATTENTION", "CUDNN_ATTENTION"] * 2 * (run.dtype != torch.float32)
    backend, causal = run.pick(*backends), run.pick(False, True)
    items, groups, d = run.size(2), run.size(2), run.pick(32, 64, 128)
    heads = groups * run.pick(1, 1, 1 if backend == "EFFICIENT_ATTENTION" else 4)
    keys = run.size(2048, 2)
    queries = keys if causal else run.size(512, 2)
    q = run.input(items, heads, queries, d)
    k, v = run.input(items, groups, keys, d), run.input(items, groups, keys, d)
    function = functools.partial(
        F.scaled_dot_product_attention, is_causal=causal, enable_gqa=heads != groups
    )
    inputs = [q, k, v]
    if not causal and backend != "FLASH_ATTENTION" and run.pick(False, True):
        inputs.append(run.input(items, heads, queries, keys))  # a bias
    run.notes.append(f"causal: {causal}")
    with sdpa_kernel(getattr(SDPBackend, backend)):
        run.check(f"attention, {backend}", function, *inputs)


def padded_rows(run: Run) -> tuple[devbuf.Buffer, devbuf.Buffer]:
    shape = (run.size(64, 16), run.size(200, 8)) if run.bug else (run.size(64), run.size(65536, 2))
    strides = shape[1] + run.size(8), 1
    return run.input(*shape, strides=strides), run.case.output(shape, run.dtype, strides=strides)


def triton_softmax(run: Run) -> None:
    run.plant("softmax", kernels.SOFTMAX_BUGS)
    x, y = padded_rows(run)
    y.want(torch.softmax(x, -1))
    for _ in run.case.trials():
        kernels.softmax(x.torch(), y.torch(), run.bug)


def triton_rms_norm(run: Run) -> None:
    run.plant("rms_norm", kernels.NORM_BUGS)
    x, y = padded_rows(run)
    weight = run.input(x.shape[1])
    y.want(x.float() * torch.rsqrt(x.float().pow(2).mean(-1, keepdim=True) + 1e-5) * weight)
    for _ in run.case.trials():
        kernels.rms_norm(x.torch(), weight.torch(), y.torch(), run.bug)


def triton_matmul(run: Run) -> None:
    run.plant("matmul", kernels.MATMUL_BUGS)
    m, n = (run.size(512, 16 if run.bug else 1) for _ in range(2))
    k = run.size(8192, 128 if run.bug else 1)
    a, b = run.input(m, k), run.input(k, n)
    run.judge(a @ b, functools.partial(kernels.matmul, bug=run.bug), a, b)


def triton_attention(run: Run) -> None:
    run.plant("attention", kernels.ATTENTION_BUGS)
    heads, n = run.size(4), run.size(1024, 64 if run.bug else 2)
    q, k, v = (run.input(heads, n, 64) for _ in range(3))
    scores = q.float() @ k.float().transpose(-2, -1) / 8
    hidden = torch.ones(n, n, dtype=torch.bool, device=q.device).triu(1)
    want = (scores.masked_fill(hidden, -math.inf).softmax(-1) @ v.float()).to(q.dtype)
    run.judge(want, functools.partial(kernels.causal_attention, bug=run.bug), q, k, v)


def blas(run: Run) -> None:
    run.pick(linear, linear, linear, vector_product, triangular_solve)(run)


FAMILIES: list[Callable[[Run], None]] = [
    *(softmax, norm, norm, reduction, activation, composition, top_k),
    *(blas, convolution, convolution, scaled_mm, attention, attention),
    *(triton_softmax, triton_rms_norm, triton_matmul, triton_attention),
]


def attempt(seed: int) -> tuple[Run, str, str]:
    """Gives the outcome, and the message that goes with it."""
    run = Run(seed, devbuf.Case(seed))
    allow_coarse_products(False)
    try:
        with run.case:
            FAMILIES[seed % len(FAMILIES)](run)
    except devbuf.Failure as failure:
        doubted = failure.report is not None and failure.report.verdict == "inconclusive"
        return run, "inconclusive" if doubted else "failed", str(failure)
    except Exception as error:
        return run, "error", f"{type(error).__name__}: {error}"
    return run, "passed", ""


def uses_winograd(seed: int) -> bool:
    """cuDNN chooses it unasked, and its transforms lose far more than a sum of products does."""
    with torch.profiler.profile(acc_events=True) as profile:
        attempt(seed)
    return any("winograd" in event.name for event in profile.events())


def run_seed(seed: int) -> tuple[str, str, bool]:
    """The kernel's name, the outcome, and whether that is amiss. All but the usual is printed."""
    run, outcome, message = attempt(seed)
    if outcome == ("failed" if run.bug else "passed"):
        return run.name, outcome, False
    is_known = outcome == "failed" and run.name.startswith("conv") and uses_winograd(seed)
    name = run.name + ", by Winograd's algorithm" * is_known
    lines = message.splitlines()[: 1 if outcome == "inconclusive" else 12]
    print(
        "\n  ".join([f"seed {seed} {outcome}: {name}; {'; '.join(run.notes)}", *lines]), flush=True
    )
    return name, outcome, not is_known and outcome != "inconclusive"


def run_seeds(seeds: range) -> list[tuple[str, str, bool]]:
    return list(map(run_seed, seeds))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2400)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--processes", type=int, default=1)
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.runs)
    # Each share has one family, so that a process loads few kernels.
    shares = [seeds[i :: len(FAMILIES)] for i in range(len(FAMILIES))]
    context = multiprocessing.get_context("fork")
    with concurrent.futures.ProcessPoolExecutor(options.processes, context) as pool:
        rows = [row for share in pool.map(run_seeds, shares) for row in share]
    counts = collections.Counter((name, outcome) for name, outcome, _ in rows)

    outcomes = "passed", "failed", "inconclusive", "error"
    print(f"\n{len(rows):,} cases: {torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    print("\n| kernel |", " | ".join(outcomes), "|\n|---|--:|--:|--:|--:|")
    for name in sorted({name for name, _ in counts}):
        print(f"| {name} |", " | ".join(str(counts[name, outcome]) for outcome in outcomes), "|")
    return any(is_amiss for _, _, is_amiss in rows)


if __name__ == "__main__":
    sys.exit(main())
