"""The class of references, with Python's operators."""

from __future__ import annotations

import collections
import contextvars
import importlib
import numbers
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy

from . import _native as native
from ._devices import pytorch_name
from ._types import DType, bits_of, format_of, framework_dtype, numpy_dtype, shape_of
from ._views import Borrowed, borrow, borrow_to_keep, refuse_if_moved

Operand = Any  # a reference, a number, or anything that `devbuf.view` takes

_HALF_A_BF16_STEP = 1 << 15  # in ULP of f32

# True inside a function of PyTorch, or one of Python's operators.
translating = contextvars.ContextVar("translating", default=False)


class Leaf:
    """Keeps borrowed memory alive while references read it, and then has them forgotten.

    The library stores equal leaves once, so their users are counted. The collector may run at any
    time, so it only leaves word for the next leaf that is made.
    """

    lock = threading.Lock()
    users: collections.Counter[int] = collections.Counter()
    dropped: collections.deque[Any] = collections.deque()
    parts: tuple[Any, ...] = ()

    def __init__(self, make: Callable[[Any], Any], borrowed: Borrowed) -> None:
        self.view, self.owner, _ = borrowed
        self.is_input = make is native.value_of
        with self.lock:
            while self.dropped:
                part = self.dropped.popleft()
                self.users[part.id] -= 1
                if not self.users[part.id]:
                    del self.users[part.id]
                    native.forget(part)
            self.handle = make(borrowed.view)
            self.parts = (self.handle,)
            if format_of(borrowed.view.layout.type).parts == 2:
                self.parts = native.real_part(self.handle), native.imaginary_part(self.handle)
            self.users.update(part.id for part in self.parts)

    def refuse_if_moved(self) -> None:
        refuse_if_moved(self.owner)

    def __del__(self) -> None:
        self.dropped.extend(self.parts)


def _torch() -> Any:
    """That module is built on this one."""
    return importlib.import_module("._torch", __package__)


def _operator(name: str, reflected: bool = False) -> Callable[..., Ref]:
    def operate(*operands: Operand) -> Ref:
        result: Ref = _torch().translate(name, *(operands[::-1] if reflected else operands))
        return result

    return operate


class Ref:
    """A lazy expression that knows how far a right kernel may be from it.

    It takes Python's operators and indexing, the functions of `devbuf.ref`, and the common
    functions and tensor methods of PyTorch.
    """

    shape: tuple[int, ...]
    _handle: Any
    _kept: tuple[object, ...]  # the owners of what it reads
    _device: int = 0

    # What translating PyTorch needs. Each is a type, or 0.
    _type: int = 0  # the dtype that PyTorch would give it
    _stored: int = 0  # it has been loaded from this type or rounded to it, and not computed since
    _rounding: int = 0  # a rounding that is not yet in the handle, since it may be the output's
    _eager: int = 0  # PyTorch would have rounded it, which counts only in PyTorch's own functions

    _aliases: weakref.WeakValueDictionary[int, Ref] | None = None  # with the same memory there

    def __init__(self, handle: Any, kept: tuple[object, ...] = (), type_: int = 0) -> None:
        layout = native.layout()
        native.shape_of(handle, layout)
        self.shape, self._handle, self._kept, self._type = shape_of(layout), handle, kept, type_

    def _operand(self) -> Any:
        if not (self._rounding or self._eager):
            return self._handle
        rounding = self._rounding or (self._eager if translating.get() else 0)
        if rounding == native.BF16 and self.shape[-1:] == (1,):
            # A row will share this error. Its bound is then tighter than seven deviations of it.
            return native.approximate(self._handle, _HALF_A_BF16_STEP)
        return native.rounded(self._handle, rounding) if rounding else self._handle

    def _wanted_as(self, type_: int) -> Any:
        """The verdict allows for the output's own rounding, which must not count twice."""
        refuse_if_moved(*self._kept)
        return self._handle if self._rounding == type_ else self._operand()

    def _copied(self, handle: Any) -> Ref:
        """Another reference to the same elements."""
        made = Ref(handle, self._kept, self._type)
        made._device, made._stored = self._device, self._stored
        made._rounding, made._eager = self._rounding, self._eager
        return made

    def _rearranged(self, handle: Any) -> Ref:
        """The same, where PyTorch might make a view."""
        made = self._copied(handle)
        made._aliases = self._aliases = self._aliases or weakref.WeakValueDictionary()
        made._aliases.update({id(self): self, id(made): made})
        return made

    def _overwrite(self, result: Ref) -> Ref:
        """What PyTorch does in place. No other reference would follow the change."""
        if type(self) is not Ref or len(self._aliases or ()) > 1:
            raise NotImplementedError("a buffer or a view cannot change in place; clone() it first")
        if result.shape != self.shape:
            raise ValueError(f"the shape {self.shape} cannot become {result.shape} in place")
        self._handle, self._kept, self._device = result._handle, result._kept, result._device
        self._stored, self._rounding, self._eager = result._stored, result._rounding, result._eager
        return self

    def _borrow(self) -> Borrowed:
        raise TypeError(
            "a reference is not a tensor. A function of PyTorch gives a reference if it is given "
            "devbuf's own objects; give a kernel torch.from_dlpack(x)"
        )

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def dtype(self) -> DType:
        """PyTorch's dtype once that is imported, if it has one; else devbuf's name of the type."""
        return framework_dtype(self._type or native.F32)

    @property
    def device(self) -> str:
        """Where the operands lie, as PyTorch names it: "cpu" or "cuda:0"."""
        return pytorch_name(self._device)

    @property
    def T(self) -> Ref:
        """A reference with the axes in reverse order."""
        return self._rearranged(native.permuted(self._handle, range(self.ndim)[::-1]))

    @property
    def mT(self) -> Ref:
        """A reference with the last two axes swapped."""
        return self._rearranged(native.transposed(self._handle))

    @property
    def real(self) -> Ref:
        """A reference to the real part."""
        return apply(native.real_part, self)

    @property
    def imag(self) -> Ref:
        """A reference to the imaginary part."""
        return apply(native.imaginary_part, self)

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", True)
    __floordiv__, __rfloordiv__ = _operator("floor_divide"), _operator("floor_divide", True)
    __mod__, __rmod__ = _operator("remainder"), _operator("remainder", True)
    __pow__, __rpow__ = _operator("pow"), _operator("pow", True)
    __matmul__, __rmatmul__ = _operator("matmul"), _operator("matmul", True)
    __and__ = __rand__ = _operator("bitwise_and")
    __or__ = __ror__ = _operator("bitwise_or")
    __lt__, __le__ = _operator("lt"), _operator("le")
    __gt__, __ge__ = _operator("gt"), _operator("ge")
    __eq__, __ne__ = _operator("eq"), _operator("ne")  # type: ignore[assignment]
    __iadd__, __isub__ = _operator("add_"), _operator("sub_")
    __imul__, __itruediv__ = _operator("mul_"), _operator("div_")
    __ifloordiv__, __imod__ = _operator("floor_divide_"), _operator("remainder_")
    __ipow__, __iand__, __ior__ = _operator("pow_"), _operator("and_"), _operator("or_")
    __neg__, __abs__, __invert__ = _operator("neg"), _operator("abs"), _operator("bitwise_not")
    __getitem__ = _operator("getitem")
    __hash__ = object.__hash__
    __array_priority__ = 1000  # so that NumPy and CuPy leave their operators to this class
    __array_ufunc__ = None

    def __pos__(self) -> Ref:
        return self

    def __bool__(self) -> bool:
        raise TypeError("a reference has no truth value; use ref.where, or devbuf.assert_close")

    def __len__(self) -> int:
        return self.shape[0] if self.shape else 0

    def __iter__(self) -> Iterator[Ref]:
        return (self[i] for i in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return numpy.asarray(evaluate(self)[0], dtype)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if not _torch().is_supported(name):
            raise AttributeError(_torch().refusal(name, f"torch.Tensor.{name}"))
        return _torch().method(self, name)

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return _torch().dispatch(function, args, kwargs or {})

    def __reduce__(self) -> Any:
        raise TypeError(f"a {type(self).__name__} cannot be pickled or copied")

    def __repr__(self) -> str:
        return f"<devbuf.{type(self).__name__} of shape {self.shape}>"


def leaf(make: Callable[[Any], Any], array: Any) -> Ref:
    borrowed = borrow_to_keep(array)
    kept = Leaf(make, borrowed)
    made = Ref(kept.handle, (kept,), borrowed.view.layout.type)
    made._device, made._stored = borrowed.view.device, made._type
    return made


def as_ref(x: Operand) -> Ref:
    if isinstance(x, Ref):
        return x
    if isinstance(x, numbers.Real):
        return Ref(native.number(x), (), 0 if isinstance(x, numbers.Integral) else native.F32)
    if isinstance(x, complex):
        return Ref(native.complex(native.number(x.real), native.number(x.imag)))
    return leaf(native.value_of, x)


def _precedence(x: Ref) -> tuple[Any, ...]:
    """Whose type a result gets, much as in PyTorch."""
    form = format_of(x._type)
    return x._type != 0, form.parts, form.exponent > 0, bool(x.shape), bits_of(x._type)


def derived(handle: Any, operands: list[Ref]) -> Ref:
    if len(operands) == 1:
        (first,) = operands
        made = Ref(handle, first._kept, first._type)
        made._device = first._device
        return made
    kept = {id(owner): owner for x in operands for owner in x._kept}
    made = Ref(handle, tuple(kept.values()), max(operands, key=_precedence)._type)
    on_gpus = (x._device for x in operands if native.info(x._device).vendor != native.CPU)
    made._device = next(on_gpus, 0)
    return made


def apply(function: Callable[..., Any], *operands: Operand, then: tuple[Any, ...] = ()) -> Ref:
    """Calls the library with some references, and `then` its other arguments."""
    refs = [as_ref(x) for x in operands]
    return derived(function(*[x._operand() for x in refs], *then), refs)


def evaluate(x: Operand) -> tuple[Any, Any, Any]:
    """NumPy arrays of the values, and of the deviation and drift that a right kernel may have."""
    x, layout = as_ref(x), native.layout()
    native.shape_of(x._handle, layout)
    refuse_if_moved(*x._kept)
    value, deviation, drift = (numpy.empty(x.shape, numpy_dtype(layout.type)) for _ in range(3))
    native.evaluate(x._operand(), borrow(value).view, borrow(deviation).view, borrow(drift).view)
    return value, deviation, drift
