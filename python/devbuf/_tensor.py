"""Memory with a type and a shape, and the ways for other libraries to reach it."""

from __future__ import annotations

import functools
import importlib
import types
from collections.abc import Sequence
from typing import Any

import numpy

from . import _native as native
from ._devices import handle_of, handles
from ._expression import Ref, leaf
from ._patterns import Pattern, unwrap
from ._types import (
    DType,
    Shape,
    as_shape,
    bits_of,
    exchanged,
    layout_of,
    numpy_dtype,
    shape_of,
    type_of,
)
from ._views import (
    Borrowed,
    borrow,
    borrow_to_keep,
    borrow_to_write,
    finish_writing,
    refuse_if_moved,
    reinterpreted,
)

_OTHER_WAYS = "In Python, x.storage() is the raw memory, and devbuf.view(x, dtype) another type"


@functools.cache
def _pytorchs_import() -> Any:
    return importlib.import_module("torch.utils.dlpack").from_dlpack


class Tensor(Ref):
    """Elements in memory. `from_dlpack` of any framework takes one without a copy.

    The memory lasts as long as this object, or anything that was made from it. In an expression,
    or in a function of PyTorch, a tensor stands for a reference to its elements.
    """

    def __init__(self, borrowed: Borrowed, buffer: int = 0) -> None:
        self._borrowed, self._buffer = borrowed, buffer
        layout = borrowed.view.layout
        self.shape, self._device = shape_of(layout), borrowed.view.device
        self._type = self._stored = layout.type

    @functools.cached_property
    def _leaf(self) -> Ref:
        return leaf(native.value_of, self)

    @functools.cached_property
    def _handle(self) -> Any:
        return self._leaf._handle

    @functools.cached_property
    def _kept(self) -> tuple[object, ...]:  # type: ignore[override]
        return self._leaf._kept

    def _borrow(self) -> Borrowed:
        refuse_if_moved(self._borrowed.owner)
        return self._borrowed

    @property
    def strides(self) -> tuple[int, ...]:
        """In elements."""
        return tuple(self._borrow().view.layout.stride[: self.ndim])

    def stride(self, axis: int | None = None) -> Any:
        """One of the strides, or all."""
        return self.strides if axis is None else self.strides[axis]

    def data_ptr(self) -> int:
        """The address of the first element. A buffer of a case has another in each trial."""
        return int(native.data(self._buffer) if self._buffer else self._borrow().view.data)

    def storage(self) -> Tensor:
        """All the memory that this spans, flat. Vendors' GEMMs take swizzled scales so."""
        whole, owner, writable = self._borrow()
        if min(self.strides, default=0) < 0 or whole.layout.offset:
            raise ValueError("the storage does not begin at the first element")
        flat = native.view(whole, layout=native.flat(self._type, native.capacity(whole.layout)))
        return Tensor(Borrowed(flat, owner, writable), self._buffer)

    def __dlpack_device__(self) -> tuple[int, int]:
        kind, index = native.dlpack_device(self._borrow().view)
        return kind, index

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """The data is ready for any stream."""
        if copy or (dl_device and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError("devbuf exports a tensor only where it lies, and without a copy")
        view, owner, writable = self._borrow()
        is_versioned = max_version is not None and max_version[0] >= 1
        if not writable and not is_versioned:
            raise BufferError("only DLPack 1 can say that a tensor is read-only")
        if exchanged(self._type) != self._type:
            view = native.reinterpret(view, exchanged(self._type))
        try:
            return native.to_capsule(view, owner, writable, is_versioned)
        except NotImplementedError as error:
            raise BufferError(f"{error}. {_OTHER_WAYS}") from None

    def torch(self) -> Any:
        """As `torch.from_dlpack`, and quicker."""
        return _pytorchs_import()(self.__dlpack__())

    def numpy(self, dtype: DType = None) -> Any:
        """A copy on the host, in this type if one is given. bf16 and narrower need ml_dtypes."""
        type_ = self._type if dtype is None else type_of(dtype)
        array = numpy.empty(self.shape, numpy_dtype(type_ if bits_of(type_) >= 8 else native.F32))
        copy(array, self)
        return array.astype(numpy_dtype(type_), copy=False)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        """Host memory is shared, unless its elements are narrower than a byte."""
        size = bits_of(self._type) // 8
        if copy or not size or self.device != "cpu":
            if copy is False:
                raise ValueError("NumPy can have this tensor only as a copy")
            return numpy.asarray(self.numpy(), dtype)
        _, owner, writable = self._borrow()
        interface = {
            "version": 3,
            "shape": self.shape,
            "strides": tuple(stride * size for stride in self.strides),
            "typestr": f"|V{size}",
            "data": (self.data_ptr(), not writable),
        }
        raw = numpy.asarray(types.SimpleNamespace(__array_interface__=interface, owner=owner))
        return numpy.asarray(raw.view(numpy_dtype(self._type)), dtype)

    def __repr__(self) -> str:
        kind, name = type(self).__name__, native.info(self._device).name
        return f"<devbuf.{kind} {native.type_name(self._type)} {self.shape} on {name}>"


class Allocation:
    """Frees a buffer of no case."""

    def __init__(self, buffer: int) -> None:
        self.buffer, self.free = buffer, native.free

    def __del__(self) -> None:
        self.free(self.buffer)


def own(buffer: int) -> Tensor:
    tensor = Tensor(Borrowed(native.view_of(buffer), Allocation(buffer), True), buffer)
    finish_writing(tensor._borrow().view)
    return tensor


def tensor(
    shape: Shape,
    dtype: DType,
    pattern: Pattern | None = None,
    *,
    seed: int = 0,
    device: object = None,
    strides: Sequence[int] | None = None,
) -> Tensor:
    """New memory between guard zones, which holds the pattern or else poison."""
    layout = layout_of(as_shape(shape), type_of(dtype), strides)
    data = native.poison() if pattern is None else unwrap(pattern)
    return own(native.alloc_filled(handle_of(device), layout, data, native.seed(seed)))


def view(array: Any, dtype: DType = None) -> Tensor:
    """An array of any framework as a Tensor, with no copy.

    With `dtype` its bits are taken as that type, and the contiguous axis changes length if the
    widths differ. So bytes become FP4, and a type that DLPack lacks becomes one that it has.
    """
    borrowed = borrow_to_keep(array)
    if dtype is not None:
        borrowed = borrowed._replace(view=reinterpreted(borrowed.view, type_of(dtype)))
    return Tensor(borrowed, array._buffer if isinstance(array, Tensor) else 0)


def fill(array: Any, pattern: Pattern, *, seed: int = 0) -> None:
    """Fills an array of any framework where it lies. Equal seeds give equal data."""
    target = borrow_to_write(array)
    native.fill(target.view, unwrap(pattern), native.seed(seed))
    finish_writing(target.view)


def copy(to: Any, source: Any, *, saturate: bool = False) -> None:
    """Copies between any two arrays, on any devices. It converts, and broadcasts the source."""
    target, origin = borrow_to_write(to), borrow(source)
    native.copy_with(target.view, origin.view, native.SATURATE if saturate else 0)
    finish_writing(target.view)


def digest(array: Any) -> str:
    """A 128-bit hash of the type, shape and bits, the same for every layout and device."""
    borrowed = borrow(array)
    return digest_of_view(borrowed.view)


def digest_of_view(view: Any) -> str:
    result = native.digest()
    native.digest_of(view, result)
    return "{:016x}{:016x}".format(*result.word)


def check() -> None:
    """Raises a Failure if a kernel has written outside a `devbuf.tensor` since the last check."""
    for handle in list(handles.values()):
        native.check(handle, None)
