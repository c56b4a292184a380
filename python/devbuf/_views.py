"""Views of other libraries' arrays, made without a copy."""

import sys
from typing import Any, NamedTuple

import numpy

from . import _native as native
from ._devices import handle_at
from ._types import bits_of, layout_of, shape_of, type_of


class Borrowed(NamedTuple):
    view: Any
    owner: object  # the memory lasts as long as this does
    writable: bool


def _contiguous_axis(layout: Any) -> int:
    strides = layout.stride[: layout.rank]
    ranked = [(layout.extent[axis] > 1, axis) for axis, step in enumerate(strides) if step == 1]
    return int(max(ranked)[1]) if ranked else len(strides) - 1


def reinterpreted(view: Any, type_: int) -> Any:
    """The same bits as another type. If the widths differ, the contiguous axis changes length."""
    order = list(range(view.layout.rank))
    if order:
        axis = _contiguous_axis(view.layout)
        order[axis], order[-1] = order[-1], order[axis]
    view = native.permute(native.reinterpret(native.permute(view, order), type_), order)
    native.validate(view.layout)
    return view


def _from_numpy(array: Any) -> Borrowed:
    """NumPy's own DLPack refuses the types of ml_dtypes."""
    type_ = type_of(array.dtype)
    # ml_dtypes gives each narrow element a byte, whose other bits a write would not clear.
    per_item, rest = divmod(8 * array.itemsize, bits_of(type_))
    if rest or not array.dtype.isnative or any(step % array.itemsize for step in array.strides):
        raise NotImplementedError(f"cannot read {array.dtype!r} with the strides {array.strides}")
    strides = [step // array.itemsize * per_item for step in array.strides]
    address, read_only = array.__array_interface__["data"]
    view = native.wrap_host(address, layout_of(array.shape, type_, strides))
    return Borrowed(view, array, not read_only and per_item == 1)


def _from_pytorch(tensor: Any) -> Borrowed:
    """A tensor's `__dlpack__` is slow, and refuses parameters and all but the current GPU."""
    is_lazy = tensor.is_conj() or tensor.is_neg()
    plain = tensor.resolve_conj().resolve_neg() if is_lazy else tensor
    borrowed = _from_capsule(sys.modules["torch"].utils.dlpack.to_dlpack(plain))
    return borrowed._replace(writable=False) if is_lazy else borrowed


def _from_capsule(capsule: object) -> Borrowed:
    view, writable, lanes = native.from_capsule(capsule, handle_at)
    if lanes == 2 and view.layout.type == native.E2M1:  # undoes the pairing of an export
        pairs = native.reinterpret(view, native.U8)
        shape = shape_of(pairs.layout)[:-1] or (1,)
        view = reinterpreted(native.reshape(pairs, len(shape), shape), native.E2M1)
    return Borrowed(view, capsule, writable)


def _from_dlpack(array: Any) -> Borrowed:
    try:
        capsule = array.__dlpack__(max_version=(1, 1))
    except TypeError:  # how a producer says that it is older than DLPack 1
        capsule = array.__dlpack__()
    return _from_capsule(capsule)


def _is_pytorchs(array: Any) -> bool:
    return isinstance(array, getattr(sys.modules.get("torch"), "Tensor", ()))


def borrow(array: Any) -> Borrowed:
    """For the length of one call."""
    if _is_pytorchs(array):
        return _from_pytorch(array)
    if hasattr(type(array), "_borrow"):
        borrowed: Borrowed = array._borrow()
        return borrowed
    if isinstance(array, (numpy.ndarray, numpy.generic)):
        return _from_numpy(numpy.asarray(array))
    if hasattr(array, "__dlpack__"):
        return _from_dlpack(array)
    if isinstance(array, (list, tuple, int, float, complex)):
        return _from_numpy(numpy.array(array))._replace(writable=False)
    raise TypeError(f"expected a tensor or an array, not {type(array).__name__}")


class _PyTorchMemory:
    """A capsule holds only the tensor, which may be given other memory, or have its own resized."""

    def __init__(self, tensor: Any, capsule: object) -> None:
        self.capsule, self.storage = capsule, tensor.untyped_storage()
        self.place = self.storage.data_ptr(), self.storage.nbytes()

    def refuse_if_moved(self) -> None:
        if (self.storage.data_ptr(), self.storage.nbytes()) != self.place:
            raise ValueError("a PyTorch tensor has been resized since devbuf was given it")


def borrow_to_keep(array: Any) -> Borrowed:
    """Give its owner to `refuse_if_moved` before each later use."""
    borrowed = borrow(array)
    if _is_pytorchs(array):
        return borrowed._replace(owner=_PyTorchMemory(array, borrowed.owner))
    return borrowed


def refuse_if_moved(*owners: Any) -> None:
    for owner in owners:
        if hasattr(owner, "refuse_if_moved"):
            owner.refuse_if_moved()


def borrow_to_write(array: Any) -> Borrowed:
    borrowed = borrow(array)
    if not borrowed.writable:
        raise ValueError("the array cannot be written")
    return borrowed


def finish_writing(view: Any) -> None:
    """A framework may go on with any stream."""
    if view.device:
        native.synchronize(view.device)
