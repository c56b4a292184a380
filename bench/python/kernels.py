"""Triton kernels, each right or with one planted bug. Sizes are not compiled in, so few are built.

A bug is a run-time number, which the tables below name. 0 is none. Only the first row strays past
its end: the last may lie against unmapped memory, and a fault would end the process's other cases.
"""

from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl

SOFTMAX_BUGS = ["reads past the row", "drops the last column", "exponentiates in bf16"]
NORM_BUGS = ["divides by n - 1", "reads past the row", "stores one too many"]
MATMUL_BUGS = ["accumulates in bf16", "drops the last term", "skips the last row"]
ATTENTION_BUGS = ["sees one key too many", "does not rescale the sum", "scales by 3% too much"]


def jit(function: Callable[..., None]) -> Any:
    sizes = ["m", "n", "k", "pitch", "bug"]
    own = function.__code__.co_varnames[: function.__code__.co_argcount]
    return triton.jit(function, do_not_specialize=[name for name in sizes if name in own])


@jit
def _softmax(
    x: tl.tensor, y: tl.tensor, n: tl.tensor, pitch: tl.tensor, bug: tl.tensor, BLOCK: tl.constexpr
) -> None:
    x += tl.program_id(0) * pitch
    y += tl.program_id(0) * pitch
    read = n + ((bug == 1) & (tl.program_id(0) == 0)) - (bug == 2)
    top = tl.full([BLOCK], -1e30, tl.float32)
    total = tl.zeros([BLOCK], tl.float32)
    for start in range(0, read, BLOCK):
        at = start + tl.arange(0, BLOCK)
        values = tl.load(x + at, at < read, -float("inf")).to(tl.float32)
        higher = tl.maximum(top, values)
        total = total * tl.exp(top - higher) + tl.exp(values - higher)
        top = higher
    highest = tl.max(top)
    whole = tl.sum(total * tl.exp(top - highest))
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        shifted = tl.load(x + at, at < n).to(tl.float32) - highest
        shifted = tl.where(bug == 3, shifted.to(tl.bfloat16).to(tl.float32), shifted)
        tl.store(y + at, tl.exp(shifted) / whole, at < n)


@jit
def _rms_norm(
    x: tl.tensor,
    w: tl.tensor,
    y: tl.tensor,
    n: tl.tensor,
    pitch: tl.tensor,
    bug: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    x += tl.program_id(0) * pitch
    y += tl.program_id(0) * pitch
    bug = tl.where((bug > 1) & (tl.program_id(0) > 0), 0, bug)
    squares = tl.zeros([BLOCK], tl.float32)
    for start in range(0, n + 1, BLOCK):
        at = start + tl.arange(0, BLOCK)
        values = tl.load(x + at, at < n + (bug == 2), 0).to(tl.float32)
        squares += values * values
    scale = tl.rsqrt(tl.sum(squares) / (n - (bug == 1)) + 1e-5)
    for start in range(0, n + 1, BLOCK):
        at = start + tl.arange(0, BLOCK)
        values = tl.load(x + at, at < n, 0).to(tl.float32) * scale * tl.load(w + at, at < n, 0)
        tl.store(y + at, values, at < n + (bug == 3))


@jit
def _matmul(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    bug: tl.tensor,
) -> None:
    rows = tl.program_id(0) * 32 + tl.arange(0, 32)[:, None]
    columns = tl.program_id(1) * 32 + tl.arange(0, 32)[None, :]
    terms = k - (bug == 2)
    total = tl.zeros([32, 32], tl.float32)
    for start in range(0, terms, 32):
        at = start + tl.arange(0, 32)
        left = tl.load(a + rows * k + at[None, :], (rows < m) & (at[None, :] < terms), 0)
        right = tl.load(b + at[:, None] * n + columns, (columns < n) & (at[:, None] < terms), 0)
        total = tl.dot(left, right, total, input_precision="ieee")
        total = tl.where(bug == 1, total.to(tl.bfloat16).to(tl.float32), total)
    tl.store(c + rows * n + columns, total, (rows < m - (bug == 3)) & (columns < n))


@jit
def _attention(
    q: tl.tensor, key: tl.tensor, v: tl.tensor, o: tl.tensor, n: tl.tensor, bug: tl.tensor
) -> None:
    head = tl.program_id(1) * n * 64 + tl.arange(0, 64)[None, :]
    rows = tl.program_id(0) * 32 + tl.arange(0, 32)[:, None]
    queries = tl.load(q + head + rows * 64, rows < n, 0)
    scale = tl.where(bug == 3, 1.03, 1.0) * 0.125 * 1.4426950408889634
    top = tl.full([32], -1e30, tl.float32)
    weight = tl.zeros([32], tl.float32)
    total = tl.zeros([32, 64], tl.float32)
    for start in range(0, n, 32):
        at = start + tl.arange(0, 32)
        keys = tl.load(key + head + at[:, None] * 64, at[:, None] < n, 0)
        values = tl.load(v + head + at[:, None] * 64, at[:, None] < n, 0)
        scores = tl.dot(queries, tl.trans(keys), input_precision="ieee") * scale
        seen = (at[None, :] <= rows + (bug == 1)) & (at[None, :] < n)
        scores = tl.where(seen, scores, -float("inf"))
        higher = tl.maximum(top, tl.max(scores, 1))
        shrink = tl.exp2(top - higher)
        weights = tl.exp2(scores - higher[:, None])
        weight = weight * tl.where(bug == 2, 1.0, shrink) + tl.sum(weights, 1)
        total *= shrink[:, None]
        total = tl.dot(weights.to(values.dtype), values, total, input_precision="ieee")
        top = higher
    tl.store(o + head + rows * 64, total / weight[:, None], rows < n)


def softmax(x: torch.Tensor, y: torch.Tensor, bug: int) -> None:
    _softmax[(len(x),)](x, y, x.shape[1], x.stride(0), bug, BLOCK=512)


def rms_norm(x: torch.Tensor, weight: torch.Tensor, y: torch.Tensor, bug: int) -> None:
    _rms_norm[(len(x),)](x, weight, y, x.shape[1], x.stride(0), bug, BLOCK=512)


def matmul(a: torch.Tensor, b: torch.Tensor, bug: int) -> torch.Tensor:
    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty(m, n)
    _matmul[triton.cdiv(m, 32), triton.cdiv(n, 32)](a, b, c, m, n, k, bug)
    return c


def causal_attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, bug: int) -> torch.Tensor:
    """Of (heads, tokens, 64)."""
    o = torch.empty_like(q)
    _attention[triton.cdiv(q.shape[1], 32), len(q)](q, k, v, o, q.shape[1], bug)
    return o
