"""Element types and layouts. A type is the library's number for it."""

import functools
import importlib
import sys
from collections.abc import Sequence
from typing import Any

import numpy

from . import _native as native

Shape = int | Sequence[int]
DType = Any  # a name such as "bf16", or a dtype of PyTorch, NumPy, JAX, CuPy or Triton


@functools.cache
def type_of(dtype: DType) -> int:
    is_numpys = isinstance(dtype, (type, numpy.dtype))
    return int(native.type_named(numpy.dtype(dtype).name if is_numpys else str(dtype)))


@functools.cache
def format_of(type_: int) -> Any:
    return native.format_of(type_)


@functools.cache
def bits_of(type_: int) -> int:
    return int(native.type_bits(type_))


@functools.cache
def exchanged(type_: int) -> int:
    """Frameworks lack these two, and hold their codes in a type that has them all."""
    return int({native.TF32: native.F32, native.UE4M3: native.E4M3}.get(type_, type_))


def numpy_dtype(type_: int) -> Any:
    name = native.type_long_name(exchanged(type_))
    module = numpy if hasattr(numpy, name) else importlib.import_module("ml_dtypes")
    if not hasattr(module, name):
        raise TypeError(f"NumPy has no type for {native.type_name(type_)}")
    return numpy.dtype(getattr(module, name))


def framework_dtype(type_: int) -> DType:
    """PyTorch's dtype if that is loaded and has one, else devbuf's name."""
    name = native.type_long_name(exchanged(type_)).rstrip("_")
    return getattr(sys.modules.get("torch"), name, native.type_name(type_))


def as_shape(shape: Shape) -> tuple[int, ...]:
    return tuple(shape) if hasattr(shape, "__iter__") else (shape,)


def for_each_axis(values: Shape, axes: int) -> tuple[int, ...]:
    """One value stands for all."""
    values = as_shape(values)
    if len(values) not in (1, axes):
        raise ValueError(f"{values} does not have an entry for each of {axes} axes")
    return values * axes if len(values) == 1 else values


def shape_of(layout: Any) -> tuple[int, ...]:
    return tuple(layout.extent[: layout.rank])


def layout_of(shape: tuple[int, ...], type_: int, strides: Sequence[int] | None = None) -> Any:
    if strides is not None and len(strides) != len(shape):
        raise ValueError(f"the shape {shape} cannot have the strides {tuple(strides)}")
    return native.strided(type_, len(shape), shape, strides)
