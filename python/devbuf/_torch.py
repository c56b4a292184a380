"""PyTorch's functions and tensor methods, by name, spelled in those of `ref`.

A function here has PyTorch's parameters, but for the first, which `_call` makes a reference. It
means the exact operation. `translate` then lets the kernel round a 16-bit result as PyTorch does.
"""

import functools
import math
import sys
from collections.abc import Callable, Sequence
from typing import Any

from . import _layers, _products, _shaping, ref
from . import _native as native
from ._expression import Operand, Ref, as_ref, derived, translating
from ._types import DType, bits_of, format_of, type_of

Function = Callable[..., Any]

_SYNONYMS = {"axis": "dim", "keepdims": "keepdim"}
_OTHER_NAMES = {
    "multiply": "mul",
    "divide": "div",
    "true_divide": "div",
    "subtract": "sub",
    "negative": "neg",
    "clip": "clamp",
    "special_erf": "erf",
    "special_expit": "sigmoid",
}
_FIRST_PARAMETERS = "condition", "input", "query", "tensors"

# These give elements of their operands, and so nothing that could be rounded.
_SELECTIONS = {
    *_shaping.FUNCTIONS,
    *"neg abs sign floor ceil trunc round where masked_fill tril triu nan_to_num".split(),
    *"maximum minimum amax amin clamp clamp_min clamp_max relu relu6 hardtanh".split(),
    *"max min max_pool1d max_pool2d max_pool3d zeros_like ones_like".split(),
}
_FOR_KERNELS = "a kernel takes x.torch(), and not x"
_ADVICE = {
    **dict.fromkeys(["topk", "argmax", "argmin", "sort", "argsort"], "use devbuf.ref.top_indices"),
    **dict.fromkeys(["copy_", "fill_", "zero_", "empty_like", "setitem"], _FOR_KERNELS),
}


def is_supported(name: str) -> bool:
    return name.removesuffix("_") in FUNCTIONS


def refusal(name: str, full_name: str) -> str:
    advice = f"; {_ADVICE[name]}" if name in _ADVICE else ""
    return f"devbuf's references do not support {full_name}{advice}"


def translate(name: str, *args: Any, inplace: bool = False, **kwargs: Any) -> Any:
    """A name that ends in an underscore works in place. The functions may call each other, and only
    the outermost result is one that PyTorch would store."""
    plain, is_outermost = name.removesuffix("_"), not translating.get()
    token = translating.set(True)
    try:
        result = FUNCTIONS[plain](*args, **kwargs)
    finally:
        translating.reset(token)
    if is_outermost and plain not in _SELECTIONS:
        for part in result if isinstance(result, tuple) else [result]:
            is_computed = isinstance(part, Ref) and not part._stored
            if is_computed and part._type in (native.F16, native.BF16):
                part._eager = part._stored = part._type
    return args[0]._overwrite(result) if inplace or plain != name else result


def method(x: Ref, name: str) -> Function:
    return lambda *args, **kwargs: _call(name, f"torch.Tensor.{name}", (x, *args), kwargs)


def dispatch(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    from torch.overrides import resolve_name

    name = function.__name__.removeprefix("__").removesuffix("__")
    return _call(name, resolve_name(function) or name, args, kwargs)


def _call(name: str, full_name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if not is_supported(name):
        raise NotImplementedError(refusal(name, full_name))
    kwargs = {_SYNONYMS.get(k, k): v for k, v in kwargs.items() if k != "out" or v is not None}
    try:
        if "out" in kwargs:
            raise NotImplementedError(f"they have no `out`; {_FOR_KERNELS}")
        first, *rest = args or [kwargs.pop(next(k for k in _FIRST_PARAMETERS if k in kwargs))]
        if full_name == "torch.Tensor.where":
            first, rest[0] = rest[0], first
        if name.endswith("_") and not isinstance(first, Ref):
            raise NotImplementedError("a tensor cannot hold one; start from torch.zeros_like(x)")
        first = first if isinstance(first, (str, list, tuple)) else as_ref(first)
        return translate(name, first, *rest, **kwargs)
    except (TypeError, NotImplementedError, StopIteration) as error:
        cause = f"devbuf's references do not support this use of {full_name}: {error}"
        raise NotImplementedError(cause) from None


# ---- Types ----


def _as_bool(x: Ref) -> Ref:
    x._type = native.BOOL
    return x


def _converted(x: Ref, dtype: DType) -> Ref:
    """A kernel may skip a rounding to 16 bits or more, but a narrower type is its purpose."""
    type_ = type_of(dtype)
    form, was = format_of(type_), format_of(x._stored or native.F64)
    if type_ == native.BOOL:
        return x != 0
    if x._stored == type_ or (form.bits >= 32 and form.exponent and was.bits <= form.bits):
        made = (x._rearranged if x._type == type_ else x._copied)(x._handle)
        made._rounding, made._eager = x._rounding or x._eager, 0
    elif not form.exponent:
        return ref.cast(_trunc(x), dtype)
    elif bits_of(type_) < 16:
        return ref.cast(x, dtype)
    else:
        made = derived(x._operand(), [x])
        if form.bits < 32 or x._type == native.F64 != type_:
            made._rounding = made._stored = type_
    made._type = type_
    return made


def to(x: Ref, *args: Any, dtype: DType = None, **_: Any) -> Ref:
    """Devices, memory formats and flags make no difference."""
    for argument in args:
        if hasattr(argument, "dtype"):
            dtype = argument.dtype
        elif hasattr(argument, "is_floating_point") or _names_a_type(argument):
            dtype = argument
    return x if dtype is None else _converted(x, dtype)


def _names_a_type(argument: object) -> bool:
    return isinstance(argument, str) and not argument.startswith(("cpu", "cuda"))


# ---- Element by element ----


def _trunc(x: Ref) -> Ref:
    return ref.where(x < 0, -ref.floor(-x), ref.floor(x))


def _round(x: Ref) -> Ref:
    return ref.where(abs(x) < 2.0**52, ref.cast(x, "s64"), x)


def div(x: Operand, other: Operand, *, rounding_mode: str | None = None) -> Ref:
    quotient = ref.div(x, other)
    of_integers = not format_of(quotient._type).exponent
    if rounding_mode is None:
        return _converted(quotient, "f32") if of_integers else quotient
    if of_integers:  # they divide exactly
        quotient = ref.as_exact(quotient)
    return (ref.floor if rounding_mode == "floor" else _trunc)(quotient)


def pow(x: Operand, exponent: Operand) -> Ref:
    x = as_ref(x)
    if not isinstance(exponent, (int, float)) or (2 * exponent) % 1 or abs(exponent) > 64:
        return _general_power(x, exponent)
    if exponent < 0:
        return 1 / pow(x, -exponent)
    if exponent % 1:
        return ref.sqrt(x) * pow(x, exponent - 0.5) if exponent > 1 else ref.sqrt(x)
    if exponent < 2:
        return x if exponent else full_like(x, 1)
    half = pow(x, exponent // 2)
    return half * half * x if exponent % 2 else half * half


def _general_power(x: Ref, exponent: Operand) -> Ref:
    exponent = as_ref(exponent)
    of_zero = ref.where(exponent > 0, 0, ref.where(exponent == 0, 1, math.inf))
    size = ref.where(x == 0, of_zero, ref.exp(exponent * ref.log(abs(x))))
    half = ref.as_exact(exponent * 0.5)
    sign = ref.where(
        ref.floor(exponent) == exponent, ref.where(ref.floor(half) == half, 1, -1), math.nan
    )
    return ref.where(x < 0, sign * size, size)


def clamp(x: Ref, min: Operand = None, max: Operand = None) -> Ref:
    x = x if min is None else ref.maximum(x, min)
    return x if max is None else ref.minimum(x, max)


def full_like(x: Ref, fill_value: float, dtype: DType = None, **_: Any) -> Ref:
    return to(derived(ref.broadcast_to(fill_value, x.shape)._handle, [x]), dtype=dtype)


def _triangle(x: Ref, sign: int, diagonal: int) -> Ref:
    above = ref.coordinate(x, -1) - ref.coordinate(x, -2)
    return ref.where(above * sign >= diagonal * sign, x, 0)


def _logical(function: Function) -> Function:
    def on_booleans(*operands: Operand) -> Ref:
        refs = [as_ref(x) for x in operands]
        if any(x._type not in (native.BOOL, 0) for x in refs):
            raise NotImplementedError("devbuf's references take &, | and ~ only of conditions")
        return _as_bool(function(*refs))

    return on_booleans


def _ne(x: Operand, other: Operand) -> Ref:
    return _as_bool(ref.equal(ref.equal(x, other), 0))


# ---- Along axes ----


def _reduced(function: Function, x: Ref, dim: Any, keepdim: bool, dtype: DType = None) -> Ref:
    """`function` takes a reference and one axis, which it keeps."""
    axes = _shaping.axes_of(x, dim)
    result = function(x, axes[0]) if len(axes) == 1 else function(_shaping.merged(x, axes), -1)
    shape = [
        1 if axis in axes else n for axis, n in enumerate(x.shape) if keepdim or axis not in axes
    ]
    return to(ref.reshaped(result, shape), dtype=dtype)


def _reduction(function: Function) -> Function:
    def reduce(x: Ref, dim: Any = None, keepdim: bool = False, *, dtype: DType = None) -> Ref:
        return _reduced(function, x, dim, keepdim, dtype)

    return reduce


class _Extreme:
    """What `max` and `min` give along an axis."""

    def __init__(self, values: Ref) -> None:
        self.values = values

    def __getitem__(self, index: int) -> Any:
        return (self.values, None)[index]

    @property
    def indices(self) -> Ref:
        raise NotImplementedError("ties make indices ambiguous; use devbuf.ref.top_indices")


def _extreme(along: Function, of_two: Function) -> Function:
    def extreme(x: Ref, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:
        if other is not None or not isinstance(dim, (int, type(None))):
            return of_two(x, dim if other is None else other)
        values = _reduced(along, x, dim, keepdim)
        return values if dim is None else _Extreme(values)

    return extreme


def _logsumexp(x: Ref, axis: int) -> Ref:
    top = ref.as_exact(ref.max(x, axis))
    shift = ref.where(abs(top) < math.inf, top, 0)
    return ref.log(ref.sum(ref.exp(ref.approximate(x, 1) - shift), axis)) + shift


def var(
    x: Ref, dim: Any = None, unbiased: bool = True, keepdim: bool = False, *, correction: Any = None
) -> Ref:
    if isinstance(dim, bool):
        dim, unbiased = None, dim

    def along(x: Ref, axis: int) -> Ref:
        centred = ref.approximate(x, 1) - ref.mean(x, axis)
        count = x.shape[axis] - (unbiased if correction is None else correction)
        return ref.sum(ref.approximate(centred * centred, 1), axis) / count

    return _reduced(along, x, dim, keepdim)


def var_mean(x: Ref, dim: Any = None, *, keepdim: bool = False, **options: Any) -> tuple[Ref, Ref]:
    return var(x, dim, keepdim=keepdim, **options), _reduced(ref.mean, x, dim, keepdim)


def norm(x: Ref, p: Any = 2, dim: Any = None, keepdim: bool = False, dtype: DType = None) -> Ref:
    orders: dict[Any, Function] = {1: ref.norm1, 2: ref.norm2, "fro": ref.norm2}
    orders[math.inf] = lambda x, axis: ref.max(abs(x), axis)
    if p not in orders:
        raise NotImplementedError(f"the order {p!r}")
    return _reduced(orders[p], x, dim, keepdim, dtype)


def _along_one(function: Function) -> Function:
    def along(x: Ref, dim: int, dtype: DType = None, _stacklevel: int = 0) -> Ref:
        return to(function(x, dim), dtype=dtype)

    return along


def _unchanged(x: Ref, *_: Any, **__: Any) -> Ref:
    return x._rearranged(x._handle)


def cumsum(x: Ref, dim: int, *, dtype: DType = None) -> Ref:
    windows = ref.windows(ref.padded(x, dim, x.shape[dim] - 1, 0), dim, x.shape[dim])
    return to(ref.sum(windows)[..., 0], dtype=dtype)


def nan_to_num(x: Ref, nan: float = 0, posinf: Any = None, neginf: Any = None) -> Ref:
    largest = sys.modules["torch"].finfo(x.dtype).max
    high, low = (largest if posinf is None else posinf), (-largest if neginf is None else neginf)
    finite = ref.where(x == math.inf, high, ref.where(x == -math.inf, low, x))
    return ref.where(x == x, finite, nan)


FUNCTIONS: dict[str, Function] = {
    **_shaping.FUNCTIONS,
    **_products.FUNCTIONS,
    **_layers.FUNCTIONS,
    **dict.fromkeys(["contiguous", "detach", "cpu", "cuda"], _unchanged),
    "clone": lambda x, **_: x._copied(x._handle),
    "is_contiguous": lambda x: True,
    "is_floating_point": lambda x: format_of(x._type).exponent > 0,
    "to": to,
    "type": to,
    "type_as": to,
    "double": lambda x: _converted(x, "f64"),
    "float": lambda x: _converted(x, "f32"),
    "half": lambda x: _converted(x, "f16"),
    "bfloat16": lambda x: _converted(x, "bf16"),
    "long": lambda x: _converted(x, "s64"),
    "int": lambda x: _converted(x, "s32"),
    "bool": lambda x: _converted(x, "bool"),
    "full_like": full_like,
    "zeros_like": lambda x, **options: full_like(x, 0, **options),
    "ones_like": lambda x, **options: full_like(x, 1, **options),
    # Arithmetic
    "add": lambda x, other, *, alpha=1: ref.add(x, ref.mul(other, alpha)),
    "sub": lambda x, other, *, alpha=1: ref.sub(x, ref.mul(other, alpha)),
    "rsub": lambda x, other: ref.sub(other, x),
    "mul": lambda x, other: ref.mul(x, other),
    "div": div,
    "rdiv": lambda x, other: div(other, x),
    "floor_divide": functools.partial(div, rounding_mode="floor"),
    "remainder": lambda x, other: ref.sub(x, div(x, other, rounding_mode="floor") * other),
    "pow": pow,
    "addcmul": lambda x, tensor1, tensor2, *, value=1: x + ref.mul(tensor1, tensor2) * value,
    "addcdiv": lambda x, tensor1, tensor2, *, value=1: x + ref.div(tensor1, tensor2) * value,
    "lerp": lambda x, end, weight: x + (end - x) * weight,
    **{name: getattr(ref, name) for name in "neg abs sqrt exp log tanh erf sin cos floor".split()},
    "sigmoid": ref.sigmoid,
    "conj": ref.conj,
    "complex": ref.complex,
    "real": ref.real_part,
    "imag": ref.imaginary_part,
    "view_as_complex": lambda x: ref.complex(x[..., 0], x[..., 1]),
    "view_as_real": lambda x: _shaping.stack([x.real, x.imag], -1),
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / ref.sqrt(x),
    "exp2": lambda x: ref.exp(x * math.log(2)),
    "expm1": ref.expm1,
    "log2": lambda x: ref.log(x) / math.log(2),
    "log10": lambda x: ref.log(x) / math.log(10),
    "log1p": ref.log1p,
    "ceil": lambda x: -ref.floor(-x),
    "trunc": _trunc,
    "round": _round,
    "sign": lambda x: ref.where(x > 0, 1, ref.where(x < 0, -1, 0)),
    # Selection
    "maximum": lambda x, other: ref.maximum(x, other),
    "minimum": lambda x, other: ref.minimum(x, other),
    "clamp": clamp,
    "clamp_min": lambda x, min: clamp(x, min),
    "clamp_max": lambda x, max: clamp(x, None, max),
    "where": lambda condition, input, other: ref.where(condition, input, other),
    "masked_fill": lambda x, mask, value: ref.where(mask, value, x),
    "nan_to_num": nan_to_num,
    "tril": lambda x, diagonal=0: _triangle(x, -1, diagonal),
    "triu": lambda x, diagonal=0: _triangle(x, 1, diagonal),
    "lt": lambda x, other: _as_bool(ref.less(x, other)),
    "le": lambda x, other: _as_bool(ref.less_equal(x, other)),
    "gt": lambda x, other: _as_bool(ref.less(other, x)),
    "ge": lambda x, other: _as_bool(ref.less_equal(other, x)),
    "eq": lambda x, other: _as_bool(ref.equal(x, other)),
    "ne": _ne,
    "isnan": lambda x: _ne(x, x),
    "isinf": lambda x: abs(x) == math.inf,
    "isfinite": lambda x: abs(x) < math.inf,
    **dict.fromkeys(["and", "bitwise_and", "logical_and"], _logical(ref.minimum)),
    **dict.fromkeys(["or", "bitwise_or", "logical_or"], _logical(ref.maximum)),
    **dict.fromkeys(["bitwise_not", "logical_not"], _logical(lambda x: ref.equal(x, 0))),
    # Along axes
    "sum": _reduction(ref.sum),
    "cumsum": cumsum,
    "mean": _reduction(ref.mean),
    "amax": _reduction(ref.max),
    "amin": _reduction(ref.min),
    "logsumexp": _reduction(_logsumexp),
    "max": _extreme(ref.max, ref.maximum),
    "min": _extreme(ref.min, ref.minimum),
    "var": var,
    "var_mean": var_mean,
    "std": lambda *args, **options: ref.sqrt(var(*args, **options)),
    "norm": norm,
    "linalg_vector_norm": lambda x, ord=2, *args, **options: norm(x, ord, *args, **options),
    "softmax": _along_one(ref.softmax),
    "log_softmax": _along_one(ref.log_softmax),
}
FUNCTIONS.update({other: FUNCTIONS[name] for other, name in _OTHER_NAMES.items()})
