"""Tests of GPU kernels that need no tolerance. Start with `Case`, `ref` and `assert_close`."""

from . import _native, ref
from ._case import Buffer, Case, ScaledBuffer
from ._checks import assert_close, compare
from ._devices import devices
from ._errors import DeviceLost, Failure, OutOfMemory, Report
from ._expression import Ref
from ._files import load, load_into, load_scaled, save, save_scaled, tensor_names
from ._patterns import (
    Pattern,
    constant,
    constant_bits,
    cosine,
    diagonal,
    integer,
    normal,
    poison,
    random_bits,
    sequence,
    sine,
    sparse_metadata,
    uniform,
)
from ._scaled import (
    Scaled,
    Scaling,
    mx,
    nvfp4,
    per_block,
    per_column,
    per_row,
    per_tensor,
    scaled_tensor,
)
from ._tensor import Tensor, check, copy, digest, fill, tensor, view

__version__: str = _native.version()
__all__ = [
    "Buffer",
    "Case",
    "DeviceLost",
    "Failure",
    "OutOfMemory",
    "Pattern",
    "Ref",
    "Report",
    "Scaled",
    "ScaledBuffer",
    "Scaling",
    "Tensor",
    "assert_close",
    "check",
    "compare",
    "constant",
    "constant_bits",
    "copy",
    "cosine",
    "devices",
    "diagonal",
    "digest",
    "fill",
    "integer",
    "load",
    "load_into",
    "load_scaled",
    "mx",
    "normal",
    "nvfp4",
    "per_block",
    "per_column",
    "per_row",
    "per_tensor",
    "poison",
    "random_bits",
    "ref",
    "save",
    "save_scaled",
    "scaled_tensor",
    "sequence",
    "sine",
    "sparse_metadata",
    "tensor",
    "tensor_names",
    "uniform",
    "view",
]
