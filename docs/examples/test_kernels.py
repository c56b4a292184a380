"""The examples of docs/python.md. PyTorch's functions stand for your kernels."""

from pathlib import Path
from typing import Any

import pytest
import torch
import torch.nn.functional as F

import devbuf
from devbuf import ref


def fused_rms_norm(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return F.rms_norm(x.float(), weight.shape, weight.float(), 1e-6).to(x.dtype)


def rms_norm(x: Any, weight: Any) -> Any:
    normal = x.float() * torch.rsqrt(x.float().pow(2).mean(-1, keepdim=True) + 1e-6)
    return weight * normal.to(x.dtype)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_rms_norm(case: devbuf.Case, dtype: torch.dtype) -> None:
    x, weight = case.input((37, 1000), dtype), case.input(1000, dtype)
    y = case.output((37, 1000), dtype)
    y.want(rms_norm(x, weight))
    for _ in case.trials():
        y.take(fused_rms_norm(x.torch(), weight.torch()))


def test_tensors_of_your_own() -> None:
    x, weight = torch.randn(37, 1000).half(), torch.randn(1000).half()
    got = fused_rms_norm(x, weight)
    devbuf.assert_close(got, rms_norm(devbuf.view(x), weight))
    devbuf.assert_close(got, rms_norm(x.double(), weight.double()))


def test_a_claim(case: devbuf.Case) -> None:
    a, b = case.input((64, 200), "f32"), case.input((200, 48), "f32")
    c = case.output((64, 48), "f32")
    c.want(ref.claiming(a @ b, multiplier="bf16"))
    for _ in case.trials():
        c.take(a.torch().bfloat16().float() @ b.torch().bfloat16().float())


def test_top_k(case: devbuf.Case) -> None:
    x, indices = case.input((8, 500), "bf16"), case.output((8, 5), "s64")
    indices.want(ref.top_indices(x, -1, ref.result_of(indices)))
    for _ in case.trials():
        indices.take(x.torch().topk(5).indices)


def fp8_gemm(a: Any, a_scales: Any, b: Any, b_scales: Any) -> torch.Tensor:
    left = a.float() * a_scales.repeat_interleave(128, 1)
    right = b.float() * b_scales.repeat_interleave(128, 0).repeat_interleave(128, 1)
    return (left @ right.T).bfloat16()


def test_fp8_gemm(case: devbuf.Case) -> None:
    a = case.scaled_input((64, 512), "e4m3", devbuf.per_block(1, 128))
    b = case.scaled_input((256, 512), "e4m3", devbuf.per_block(128, 128))
    d = case.output((64, 256), "bf16")
    d.want(a @ b.T)
    for _ in case.trials():
        d.take(fp8_gemm(a.values.torch(), a.scales.torch(), b.values.torch(), b.scales.torch()))


def test_data_and_files(tmp_path: Path) -> None:
    x = torch.empty(30, 20, dtype=torch.bfloat16)
    devbuf.fill(x, devbuf.normal(0, 1, sparsity=0.5), seed=7)
    devbuf.save(tmp_path / "x.safetensors", {"x": x})
    assert devbuf.digest(devbuf.load(tmp_path / "x.safetensors")) == devbuf.digest(x)
