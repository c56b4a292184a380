"""Scaled tensors: narrow values whose blocks share a scale, as in FP8, MX and NVFP4 GEMMs.

Every constructor of a scaling also takes the members of `devbuf_scaling` as keywords:

dtype         the type of the scales
order         "row_major", "column_major", "cublaslt" or "hipblaslt"
rule          "ocp", "ceiling" or "rounded", by which a quantiser finds a power of two
global_scale  None, "fitted" if a quantiser writes it, or "given" if it reads it
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from . import _native as native
from ._devices import handle_of
from ._expression import Operand, Ref, as_ref, derived
from ._patterns import chosen
from ._tensor import Tensor, own, view
from ._types import DType, Shape, as_shape, layout_of, type_of
from ._views import Borrowed, borrow, borrow_to_write, finish_writing

_ORDERS = {
    "row_major": native.ROW_MAJOR_SCALES,
    "column_major": native.COLUMN_MAJOR_SCALES,
    "cublaslt": native.CUBLASLT_SCALES,
    "hipblaslt": native.HIPBLASLT_SCALES,
}
_RULES = {"ocp": native.SCALE_OCP, "ceiling": native.SCALE_CEILING, "rounded": native.SCALE_ROUNDED}
_GLOBALS = {None: native.NO_GLOBAL, "fitted": native.GLOBAL_FITTED, "given": native.GLOBAL_GIVEN}


class Scaling:
    """Which elements share a scale, and what the scales are. `devbuf.mx` and its kin make one."""

    def __init__(self, scaling: Any, members: dict[str, Any]) -> None:
        for name, choices in ("order", _ORDERS), ("rule", _RULES):
            if name in members:
                members[name] = chosen(choices, members[name])
        if "dtype" in members:
            members["type"] = type_of(members.pop("dtype"))
        if "global_scale" in members:
            members["global"] = chosen(_GLOBALS, members.pop("global_scale"))
        self._scaling = native.scaling(scaling, **members)


def unwrap_scaling(scaling: Scaling) -> Any:
    if not isinstance(scaling, Scaling):
        raise TypeError(f"expected a scaling such as devbuf.mx(), not {scaling!r}")
    return scaling._scaling


def per_tensor(**members: Any) -> Scaling:
    """One f32 scale."""
    return Scaling(native.per_tensor(), members)


def per_row(**members: Any) -> Scaling:
    """An f32 scale for each row."""
    return Scaling(native.per_row(), members)


def per_column(**members: Any) -> Scaling:
    """An f32 scale for each column."""
    return Scaling(native.per_column(), members)


def per_block(rows: int, columns: int, **members: Any) -> Scaling:
    """An f32 scale for each block. The last blocks may be ragged."""
    return Scaling(native.per_block(rows, columns, native.ROW_MAJOR_SCALES), members)


def mx(**members: Any) -> Scaling:
    """Blocks of 1 x 32 with ue8m0 scales: MXFP8, MXFP6 or MXFP4, as the values' type has it."""
    return Scaling(native.mx(native.ROW_MAJOR_SCALES), members)


def nvfp4(**members: Any) -> Scaling:
    """Blocks of 1 x 16 with ue4m3 scales, and a fitted global scale."""
    return Scaling(native.nvfp4(native.ROW_MAJOR_SCALES), members)


class Scaled(Ref):
    """Values, their scales and perhaps a global scale, which are arrays of any framework.

    In an expression it stands for value * scale * global_scale. A kernel takes the parts.
    """

    def __init__(
        self, values: Any, scales: Any, scaling: Scaling, global_scale: Any = None
    ) -> None:
        self.values, self.scales = _as_tensor(values), _as_tensor(scales)
        self.global_scale = None if global_scale is None else _as_tensor(global_scale)
        self.scaling, self.shape = scaling, self.values.shape
        self._type, self._device = native.F32, self.values._device
        self._scaling = unwrap_scaling(scaling)

    @property
    def _parts(self) -> dict[str, Tensor]:
        """By their names in `devbuf_scaled`."""
        parts = {"values": self.values, "scales": self.scales, "global": self.global_scale}
        return {name: part for name, part in parts.items() if part is not None}

    def _views(self, to_write: bool = False) -> Any:
        take = borrow_to_write if to_write else borrow
        views = {name: take(part).view for name, part in self._parts.items()}
        return native.scaled(scaling=self._scaling, **views)

    @functools.cached_property
    def _kept(self) -> tuple[object, ...]:  # type: ignore[override]
        return tuple(owner for part in self._parts.values() for owner in part._kept)

    @functools.cached_property
    def _handle(self) -> Any:
        return Ref(native.dequantized(self._views()), self._kept)._handle

    def _borrow(self) -> Borrowed:
        raise TypeError("a scaled tensor is not one array; use its values and its scales")

    def _wanted_parts(self, x: Operand) -> list[tuple[Tensor, Ref]]:
        """Each part that a quantiser of x writes, and what it must be."""
        x = as_ref(x)
        wanted = native.quantized(x._operand(), self._views())
        parts = [(part, getattr(wanted, name)) for name, part in self._parts.items()]
        return [(part, derived(handle, [x, self])) for part, handle in parts if handle.id]

    def fill(self, seed: int = 0, *, exact_terms: int | None = None) -> None:
        """Writes values that span their type, under scales that differ widely.

        With `exact_terms` they are small integers under powers of two, so that sums of that many
        products are exact even on FP8 matrix units.
        """
        views, rng = self._views(to_write=True), native.seed(seed)
        if exact_terms is None:
            native.fill_scaled(views, rng)
        else:
            native.fill_scaled_exact(views, exact_terms, rng)
        finish_writing(views.values)

    def quantize_from(self, array: Any) -> None:
        """Writes all the parts, from an array of this shape and any real type."""
        source = borrow(array)
        native.quantize(self._views(to_write=True), source.view)

    def dequantize_into(self, array: Any) -> None:
        """Writes the numbers that this stands for to an array of its shape."""
        target = borrow_to_write(array)
        native.dequantize(target.view, self._views())

    def __repr__(self) -> str:
        return f"<devbuf.{type(self).__name__} of {', '.join(map(repr, self._parts.values()))}>"


def _as_tensor(array: Any) -> Tensor:
    return array if isinstance(array, Tensor) else view(array)


def scaled_tensor(
    shape: Shape,
    dtype: DType,
    scaling: Scaling,
    *,
    seed: int = 0,
    device: object = None,
    strides: Sequence[int] | None = None,
) -> Scaled:
    """New memory for all the parts, with the data of `Scaled.fill`."""
    values, rule = layout_of(as_shape(shape), type_of(dtype), strides), unwrap_scaling(scaling)
    layouts = [values, native.scale_layout(values, rule)]
    if getattr(rule, "global"):
        layouts.append(layout_of((), native.F32))
    parts = [own(native.alloc(handle_of(device), layout)) for layout in layouts]
    made = Scaled(parts[0], parts[1], scaling, *parts[2:])
    made.fill(seed)
    return made
