"""PyTorch's ways to index and rearrange, spelled in the few of `ref`."""

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

from . import _native as native
from . import ref
from ._expression import Operand, Ref, as_ref
from ._types import as_shape, format_of


def axis_of(dim: int, rank: int) -> int:
    if not -max(rank, 1) <= dim < max(rank, 1):
        raise IndexError(f"there is no axis {dim} among {rank}")
    return dim % max(rank, 1)


def _listed(values: Sequence[Any]) -> tuple[int, ...]:
    """Arguments that may also come as one sequence."""
    return as_shape(values[0] if len(values) == 1 else values)


def _replacing(shape: tuple[int, ...], axis: int, *extents: int) -> tuple[int, ...]:
    return (*shape[:axis], *extents, *shape[axis + 1 :])


def reshape(x: Ref, *extents: Any, shape: Any = None) -> Ref:
    shape = _listed(extents or [shape])
    known = -math.prod(shape)
    missing = math.prod(x.shape) // known if known > 0 else -1
    return ref.reshaped(x, [missing if extent == -1 else extent for extent in shape])


def permute(x: Ref, *order: Any, dims: Any = None) -> Ref:
    return ref.permuted(x, _listed(order or [dims]))


def transpose(x: Ref, dim0: int, dim1: int) -> Ref:
    order = list(range(x.ndim))
    order[dim0], order[dim1] = order[dim1], order[dim0]
    return ref.permuted(x, order)


def movedim(x: Ref, source: int, destination: int) -> Ref:
    order = list(range(x.ndim))
    order.insert(axis_of(destination, x.ndim), order.pop(source))
    return ref.permuted(x, order)


def unsqueeze(x: Ref, dim: int) -> Ref:
    axis = axis_of(dim, x.ndim + 1)
    return ref.reshaped(x, (*x.shape[:axis], 1, *x.shape[axis:]))


def axes_of(x: Ref, dim: Any) -> list[int]:
    """None, or no axis at all, stands for all of them."""
    listed = () if dim is None else as_shape(dim)
    return sorted({axis_of(d, x.ndim) for d in listed or range(x.ndim)})[: x.ndim]


def squeeze(x: Ref, dim: Any = None) -> Ref:
    axes = axes_of(x, dim)
    return ref.reshaped(x, [n for axis, n in enumerate(x.shape) if n != 1 or axis not in axes])


def flatten(x: Ref, start_dim: int = 0, end_dim: int = -1) -> Ref:
    start, end = axis_of(start_dim, x.ndim), axis_of(end_dim, x.ndim) + 1
    return ref.reshaped(x, (*x.shape[:start], math.prod(x.shape[start:end]), *x.shape[end:]))


def unflatten(x: Ref, dim: int, sizes: Sequence[int]) -> Ref:
    return reshape(x, _replacing(x.shape, axis_of(dim, x.ndim), *sizes))


def expand(x: Ref, *extents: Any) -> Ref:
    shape = _listed(extents)
    own = (1,) * (len(shape) - x.ndim) + x.shape
    return ref.broadcast_to(x, [n if wanted == -1 else wanted for n, wanted in zip(own, shape)])


def _repeated(x: Ref, axis: int, times: int, each: bool) -> Ref:
    spread = unsqueeze(x, axis + each)
    spread = ref.broadcast_to(spread, _replacing(spread.shape, axis + each, times))
    return flatten(spread, axis, axis + 1)


def repeat_interleave(x: Ref, repeats: int, dim: int | None = None) -> Ref:
    x = flatten(x) if dim is None else x
    return _repeated(x, axis_of(dim or 0, x.ndim), operator.index(repeats), each=True)


def repeat(x: Ref, *repeats: Any) -> Ref:
    counts = _listed(repeats)
    x = ref.reshaped(x, (1,) * (len(counts) - x.ndim) + x.shape)
    for axis, times in enumerate(counts, x.ndim - len(counts)):
        x = _repeated(x, axis, times, each=False)
    return x


def flip(x: Ref, *axes: Any, dims: Any = None) -> Ref:
    for axis in _listed(axes or [dims]):
        x = ref.sliced(x, axis, x.shape[axis] - 1, x.shape[axis], -1)
    return x


def split(x: Ref, split_size_or_sections: Any, dim: int = 0) -> tuple[Ref, ...]:
    sizes, extent = split_size_or_sections, x.shape[dim]
    if isinstance(sizes, int):
        sizes = [min(sizes, extent - start) for start in range(0, extent, sizes)]
    if sum(sizes) != extent:
        raise ValueError(f"the sizes {list(sizes)} do not add up to the extent, {extent}")
    ends = itertools.accumulate(sizes)
    return tuple(ref.sliced(x, dim, end - size, size) for size, end in zip(sizes, ends))


def chunk(x: Ref, chunks: int, dim: int = 0) -> tuple[Ref, ...]:
    return split(x, -(-x.shape[dim] // chunks), dim)


def unbind(x: Ref, dim: int = 0) -> tuple[Ref, ...]:
    return tuple(squeeze(part, dim) for part in split(x, 1, dim))


def cat(tensors: Sequence[Operand], dim: int = 0) -> Ref:
    if len(tensors) == 0:
        raise ValueError("there is nothing to join")
    if len(tensors) == 1:
        return as_ref(tensors[0])
    a, b = cat(tensors[: len(tensors) // 2], dim), cat(tensors[len(tensors) // 2 :], dim)
    axis = axis_of(dim, a.ndim)
    if _replacing(a.shape, axis) != _replacing(b.shape, axis):
        raise ValueError(f"cannot join the shapes {a.shape} and {b.shape} along axis {dim}")
    first, second = ref.padded(a, axis, 0, b.shape[axis]), ref.padded(b, axis, a.shape[axis], 0)
    joined = ref.where(ref.coordinate(first, axis) < a.shape[axis], first, second)
    joined._stored = a._stored if a._stored == b._stored else 0
    return joined


def roll(x: Ref, shifts: int, dims: int) -> Ref:
    kept = x.shape[dims] - operator.index(shifts) % x.shape[dims]
    return cat(split(x, [kept, x.shape[dims] - kept], dims)[::-1], dims)


def stack(tensors: Sequence[Operand], dim: int = 0) -> Ref:
    return cat([unsqueeze(as_ref(x), dim) for x in tensors], dim)


def gather(x: Ref, dim: int, index: Operand) -> Ref:
    index = as_ref(index)
    for axis, extent in enumerate(index.shape):  # PyTorch cuts the other axes
        if axis != axis_of(dim, x.ndim):
            x = ref.sliced(x, axis, 0, extent)
    return _gathered(x, dim, index)


def _gathered(x: Ref, axis: int, index: Ref) -> Ref:
    taken = ref.gather(x, axis, index)
    taken._type, taken._stored = x._type, x._stored
    return taken


def index_select(x: Ref, dim: int, index: Operand) -> Ref:
    """The axes of the index take the place of the one that it selects along."""
    axis, index = axis_of(dim, x.ndim), as_ref(index)
    if format_of(index._type).kind not in (native.KIND_SIGNED, native.KIND_UNSIGNED):
        raise NotImplementedError("devbuf's references are indexed only by integers; use where")
    flat = reshape(index, _replacing((1,) * x.ndim, axis, -1))
    taken = _gathered(x, axis, ref.where(flat < 0, flat + x.shape[axis], flat))
    return ref.reshaped(taken, _replacing(x.shape, axis, *index.shape))


def embedding(
    x: Ref, weight: Operand, padding_idx: Any = None, max_norm: Any = None, *_: Any, **__: Any
) -> Ref:
    """The other options matter only to gradients."""
    if max_norm is not None:
        raise NotImplementedError("max_norm")
    return index_select(as_ref(weight), 0, x)


def getitem(x: Ref, key: Any) -> Ref:
    keys = list(key) if isinstance(key, tuple) else [key]
    spare = x.ndim - sum(k is not None and k is not Ellipsis for k in keys)
    is_array = [isinstance(k, list) or getattr(k, "ndim", 0) > 0 for k in keys]
    if spare < 0 or sum(k is Ellipsis for k in keys) > 1:
        raise IndexError(f"too many indices for the shape {x.shape}")
    if sum(is_array) > 1:
        raise NotImplementedError("devbuf's references take one array as an index; use gather")
    axis = 0
    for k, selects in zip(keys, is_array):
        if k is Ellipsis:
            axis += spare
        elif k is None:
            x, axis = unsqueeze(x, axis), axis + 1
        elif isinstance(k, slice):
            kept = range(x.shape[axis])[k]
            x = ref.sliced(x, axis, kept.start if kept else 0, len(kept), kept.step)
            axis += 1
        elif selects:
            index = as_ref(k)
            x, axis = index_select(x, axis, index), axis + index.ndim
        elif not -x.shape[axis] <= k < x.shape[axis]:
            raise IndexError(f"there is no index {k} among {x.shape[axis]}")
        else:
            x = squeeze(ref.sliced(x, axis, k % x.shape[axis], 1), axis)
    return x


def pad(x: Ref, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Ref:
    if mode != "constant":
        raise NotImplementedError(f"the mode {mode!r}")
    for axis, before, after in zip(itertools.count(-1, -1), pad[::2], pad[1::2]):
        extent, x = x.shape[axis], ref.padded(x, axis, before, after)
        if value:
            at = ref.coordinate(x, axis)
            x = ref.where((at >= before) & (at < before + extent), x, value)
    return x


def merged(x: Ref, axes: Sequence[int]) -> Ref:
    """These axes become one, the last. A kernel may add along them all in any order."""
    others = [axis for axis in range(x.ndim) if axis not in axes]
    shape = [*(x.shape[axis] for axis in others), math.prod(x.shape[axis] for axis in axes)]
    return ref.reshaped(ref.permuted(x, [*others, *axes]), shape)


FUNCTIONS: dict[str, Any] = {
    **{f.__name__: f for f in (reshape, permute, transpose, movedim, unsqueeze, squeeze, flatten)},
    **{f.__name__: f for f in (unflatten, expand, repeat_interleave, repeat, flip, split, chunk)},
    **{f.__name__: f for f in (unbind, cat, roll, stack, gather, index_select, getitem, pad)},
    "view": reshape,
    "view_as": lambda x, other: reshape(x, other.shape),
    "reshape_as": lambda x, other: reshape(x, other.shape),
    "expand_as": lambda x, other: expand(x, other.shape),
    "broadcast_to": expand,
    "tile": repeat,
    "concat": cat,
    "swapaxes": transpose,
    "t": lambda x: x.T,
    "narrow": lambda x, dim, start, length: ref.sliced(x, dim, start % x.shape[dim], length),
    "unfold": lambda x, dimension, size, step: ref.windows(x, dimension, size, step),
    "embedding": embedding,
    "size": lambda x, dim=None: x.shape if dim is None else x.shape[dim],
    "dim": lambda x: x.ndim,
    "numel": lambda x: math.prod(x.shape),
}
