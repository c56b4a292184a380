"""Scaled tensors, against quantisers and products that are written in PyTorch."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy
import pytest
import safetensors.torch
import torch

import devbuf
from devbuf import ref


def dequantized(values: Any, scales: Any, rows: int, columns: int) -> Any:
    factors = scales.float().repeat_interleave(rows, 0).repeat_interleave(columns, 1)
    return values.float() * factors[: values.shape[0], : values.shape[1]]


def quantized(x: Any, limit: float = 448) -> tuple[Any, Any]:
    """To e4m3, in blocks of 1 x 32."""
    blocks = x.float().unflatten(1, (-1, 32))
    scales = blocks.abs().amax(-1, keepdim=True) / limit
    return (blocks / scales).flatten(1).to(torch.float8_e4m3fn), scales[..., 0]


@pytest.mark.parametrize("exact", [False, True])
def test_a_product_of_scaled_inputs(exact: bool) -> None:
    def run(spoil: Callable[[Any], Any]) -> None:
        with devbuf.Case() as case:
            a = case.scaled_input((20, 300), "e4m3", devbuf.per_block(1, 128, order="column_major"))
            b = case.scaled_input((140, 300), "e5m2", devbuf.per_block(128, 128))
            if exact:
                a.fill(1, exact_terms=300)
                b.fill(2, exact_terms=300)
            d = case.output((20, 140), "f32")
            d.want(a @ b.T)
            for _ in case.trials():
                left = dequantized(a.values.torch(), spoil(a.scales.torch()), 1, 128)
                d.take(left @ dequantized(b.values.torch(), b.scales.torch(), 128, 128).T)
        assert a.scales.strides == (1, 20) and b.scales.shape == (2, 3)

    run(lambda scales: scales)
    with pytest.raises(devbuf.Failure):
        run(lambda scales: scales.roll(1, 1))


def test_a_quantiser_is_judged_in_a_case() -> None:
    def run(limit: float) -> None:
        with devbuf.Case() as case:
            x = case.input((20, 128), "bf16")
            y = case.scaled_output((20, 128), "e4m3", devbuf.per_block(1, 32))
            y.want(x)
            for _ in case.trials():
                values, scales = quantized(x.torch(), limit)
                y.values.take(values)
                y.scales.take(scales)

    run(448)
    with pytest.raises(devbuf.Failure, match="scales of output 1"):
        run(440)


def test_a_frameworks_arrays_make_a_scaled_tensor() -> None:
    x = torch.randn(20, 128)
    values, scales = quantized(x)
    theirs = devbuf.Scaled(values, scales, devbuf.per_block(1, 32))
    devbuf.assert_close(theirs, x)
    devbuf.assert_close(dequantized(values, scales, 1, 32), theirs)
    with pytest.raises(devbuf.Failure):
        devbuf.assert_close(theirs, x.flip(1))
    with pytest.raises(devbuf.Failure):
        devbuf.assert_close(x, theirs)


@pytest.mark.parametrize(
    "dtype, scaling",
    [
        ("e4m3", devbuf.per_tensor()),
        ("s8", devbuf.per_row(dtype="f16")),
        ("e5m2", devbuf.per_column()),
        ("e2m3", devbuf.mx(rule="ceiling", order="hipblaslt")),
        ("e2m1", devbuf.nvfp4(order="cublaslt")),
        ("e2m1", devbuf.nvfp4(global_scale=None)),
    ],
)
def test_devbufs_own_quantiser_goes_both_ways(dtype: str, scaling: devbuf.Scaling) -> None:
    x, back = torch.randn(40, 64), torch.empty(40, 64)
    own = devbuf.scaled_tensor((40, 64), dtype, scaling)
    own.quantize_from(x)
    devbuf.assert_close(own, x)
    own.dequantize_into(back)
    devbuf.assert_close(back, own)
    assert 0 < (back - x).norm() / x.norm() < 0.15


def test_swizzled_scales_go_to_a_kernel_as_their_storage() -> None:
    own = devbuf.scaled_tensor((128, 128), "e4m3", devbuf.mx(order="cublaslt"))
    with pytest.raises(BufferError, match="storage"):
        own.scales.torch()
    tile = own.scales.storage().torch()
    assert tile.dtype == torch.float8_e8m0fnu and tile.data_ptr() == own.scales.data_ptr()
    unswizzled = tile.view(torch.uint8).view(32, 4, 4).transpose(0, 1).reshape(128, 4)
    assert numpy.array_equal(2.0 ** (unswizzled.cpu().numpy() - 127.0), own.scales.numpy("f64"))


def test_a_file_holds_all_the_parts(tmp_path: Path) -> None:
    path = tmp_path / "weights.safetensors"
    saved = devbuf.scaled_tensor((8, 64), "e2m1", devbuf.nvfp4(), seed=1)
    loaded = devbuf.scaled_tensor((8, 64), "e2m1", devbuf.nvfp4(order="cublaslt"), seed=2)
    devbuf.save_scaled(path, {"w": saved})
    assert sorted(safetensors.torch.load_file(path)) == ["w", "w_scale", "w_scale_2"]
    devbuf.load_scaled(loaded, path, "w")
    assert numpy.array_equal(ref.evaluate(loaded)[0], ref.evaluate(saved)[0])


def test_parts_that_do_not_go_together_are_refused() -> None:
    values, scales = quantized(torch.randn(20, 128))
    with pytest.raises(ValueError, match="scales"):
        ref.exp(devbuf.Scaled(values, scales, devbuf.per_block(1, 16)))
    with pytest.raises(ValueError, match="global scale"):
        ref.exp(devbuf.Scaled(values, scales, devbuf.per_block(1, 32, global_scale="given")))
    with pytest.raises(ValueError, match="4 to 8 bits"):
        devbuf.Case().scaled_input((4, 32), "f32", devbuf.mx())
    with pytest.raises(TypeError, match="its values"):
        devbuf.digest(devbuf.Scaled(values, scales, devbuf.per_block(1, 32)))
