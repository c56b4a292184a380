"""References, which know how far a right kernel may be from them.

An operand is a reference, a buffer of a case, a number, or an array of any framework. Arrays are
read when the reference is judged. Operands broadcast by NumPy's rules. The functions along an axis
keep it, with extent 1.
"""

from collections.abc import Sequence
from typing import Any

from . import _native as native
from ._expression import Operand, Ref, apply, as_ref, derived, leaf
from ._expression import evaluate as evaluate  # noqa: F401
from ._patterns import TRIANGLES, chosen
from ._types import DType, Shape, as_shape, for_each_axis, type_of


# ---- Operands ----


def value(x: Operand) -> Ref:
    """The elements of an array, or a number, as a reference."""
    return as_ref(x)


def result_of(x: Any) -> Ref:
    """What the kernel wrote, for references that verify an answer in place of computing one."""
    return leaf(native.result_of, x)


def anything() -> Ref:
    """As a branch of `where`: these elements are not judged, and need not be written."""
    return Ref(native.anything())


def coordinate(like: Operand, axis: int) -> Ref:
    """Each element's coordinate along an axis. The other axes have extent 1."""
    return apply(native.coordinate, like, then=(axis,))


# ---- Element by element ----


def add(a: Operand, b: Operand) -> Ref:
    """a + b."""
    return apply(native.add, a, b)


def sub(a: Operand, b: Operand) -> Ref:
    """a - b."""
    return apply(native.sub, a, b)


def mul(a: Operand, b: Operand) -> Ref:
    """a * b."""
    return apply(native.mul, a, b)


def div(a: Operand, b: Operand) -> Ref:
    """a / b."""
    return apply(native.div, a, b)


def maximum(a: Operand, b: Operand) -> Ref:
    """The greater, or NaN if either is."""
    return apply(native.maximum, a, b)


def minimum(a: Operand, b: Operand) -> Ref:
    """The lesser, or NaN if either is."""
    return apply(native.minimum, a, b)


def less(a: Operand, b: Operand) -> Ref:
    """1 where a < b, else 0. Where errors could decide it either way, both pass."""
    return apply(native.less, a, b)


def less_equal(a: Operand, b: Operand) -> Ref:
    """1 where a <= b, else 0. Where errors could decide it either way, both pass."""
    return apply(native.less_equal, a, b)


def equal(a: Operand, b: Operand) -> Ref:
    """1 where a == b, else 0. Where errors could decide it either way, both pass."""
    return apply(native.equal, a, b)


def where(condition: Operand, a: Operand, b: Operand) -> Ref:
    """`a` where the condition is not zero, else `b`. The other may hold anything."""
    return apply(native.where, condition, a, b)


def neg(x: Operand) -> Ref:
    """-x."""
    return apply(native.neg, x)


def abs(x: Operand) -> Ref:
    """The magnitude."""
    return apply(native.abs, x)


def sqrt(x: Operand) -> Ref:
    """The square root."""
    return apply(native.sqrt, x)


def exp(x: Operand) -> Ref:
    """e to the power of x."""
    return apply(native.exp, x)


def log(x: Operand) -> Ref:
    """The natural logarithm."""
    return apply(native.log, x)


def log1p(x: Operand) -> Ref:
    """log(1 + x), to all its digits where x is small."""
    return apply(native.log1p, x)


def expm1(x: Operand) -> Ref:
    """exp(x) - 1, to all its digits where x is small."""
    return apply(native.expm1, x)


def tanh(x: Operand) -> Ref:
    """The hyperbolic tangent."""
    return apply(native.tanh, x)


def erf(x: Operand) -> Ref:
    """The error function."""
    return apply(native.erf, x)


def sin(x: Operand) -> Ref:
    """The sine."""
    return apply(native.sin, x)


def cos(x: Operand) -> Ref:
    """The cosine."""
    return apply(native.cos, x)


def floor(x: Operand) -> Ref:
    """The greatest whole number that is not above x."""
    return apply(native.floor, x)


def real_part(x: Operand) -> Ref:
    """The real part."""
    return apply(native.real_part, x)


def imaginary_part(x: Operand) -> Ref:
    """The imaginary part."""
    return apply(native.imaginary_part, x)


def conj(x: Operand) -> Ref:
    """The complex conjugate."""
    return apply(native.conj, x)


def relu(x: Operand) -> Ref:
    """max(x, 0)."""
    return apply(native.relu, x)


def gelu(x: Operand) -> Ref:
    """GELU, by the error function."""
    return apply(native.gelu, x)


def gelu_tanh(x: Operand) -> Ref:
    """GELU, by its approximation with tanh."""
    return apply(native.gelu_tanh, x)


def sigmoid(x: Operand) -> Ref:
    """1 / (1 + exp(-x))."""
    return apply(native.sigmoid, x)


def silu(x: Operand) -> Ref:
    """x * sigmoid(x)."""
    return apply(native.silu, x)


def complex(real: Operand, imaginary: Operand) -> Ref:
    """A complex reference from two real ones."""
    return apply(native.complex, real, imaginary)


# ---- Along an axis ----


def sum(x: Operand, axis: int = -1) -> Ref:
    """The sum, which the kernel may add in any order."""
    return apply(native.sum, x, then=(axis,))


def max(x: Operand, axis: int = -1) -> Ref:
    """The greatest element."""
    return apply(native.max, x, then=(axis,))


def min(x: Operand, axis: int = -1) -> Ref:
    """The least element."""
    return apply(native.min, x, then=(axis,))


def mean(x: Operand, axis: int = -1) -> Ref:
    """The mean."""
    return apply(native.mean, x, then=(axis,))


def norm1(x: Operand, axis: int = -1) -> Ref:
    """The sum of magnitudes."""
    return apply(native.norm1, x, then=(axis,))


def norm2(x: Operand, axis: int = -1) -> Ref:
    """The root of the sum of squares."""
    return apply(native.norm2, x, then=(axis,))


def softmax(x: Operand, axis: int = -1) -> Ref:
    """exp(x) over its sum."""
    return apply(native.softmax, x, then=(axis,))


def log_softmax(x: Operand, axis: int = -1) -> Ref:
    """The logarithm of softmax."""
    return apply(native.log_softmax, x, then=(axis,))


def rms_norm(x: Operand, axis: int = -1, epsilon: float = 1e-5) -> Ref:
    """RMSNorm with no weight: multiply by that."""
    return apply(native.rms_norm, x, then=(axis, epsilon))


def layer_norm(x: Operand, axis: int = -1, epsilon: float = 1e-5) -> Ref:
    """LayerNorm with no weight or bias: multiply and add those."""
    return apply(native.layer_norm, x, then=(axis, epsilon))


def gather(x: Operand, axis: int, indices: Operand) -> Ref:
    """Takes x's coordinate along the axis from `indices`, of the same rank. Outside it is NaN."""
    return apply(lambda of, at: native.gather(of, axis, at), x, indices)


def top_indices(x: Operand, axis: int, indices: Operand) -> Ref:
    """What the indices of the largest elements must be, given `result_of` the kernel's."""
    return apply(lambda of, at: native.top_indices(of, axis, at), x, indices)


# ---- Rearranging. Indexing, `T` and PyTorch's methods do the commoner kinds ----


def reshaped(x: Operand, shape: Shape) -> Ref:
    """The same elements in the same C order."""
    of, shape = as_ref(x), as_shape(shape)
    return of._rearranged(native.reshaped(of._handle, len(shape), shape))


def permuted(x: Operand, order: Sequence[int]) -> Ref:
    """Axis i of the result is axis order[i] of x."""
    of = as_ref(x)
    if len(order) != of.ndim:
        raise ValueError(f"{tuple(order)} is no order of the axes of the shape {of.shape}")
    return of._rearranged(native.permuted(of._handle, [i + of.ndim * (i < 0) for i in order]))


def broadcast_to(x: Operand, shape: Shape) -> Ref:
    """Repeats x along new leading axes, and along those of extent 1."""
    of, shape = as_ref(x), as_shape(shape)
    return of._rearranged(native.broadcast_to(of._handle, len(shape), shape))


def sliced(x: Operand, axis: int, start: int, count: int, step: int = 1) -> Ref:
    """`count` coordinates from `start`, `step` apart."""
    of = as_ref(x)
    return of._rearranged(native.sliced(of._handle, axis, start, count, step))


def padded(x: Operand, axis: int, before: int, after: int) -> Ref:
    """Adds zeros at both ends of an axis."""
    of = as_ref(x)
    return of._rearranged(native.padded(of._handle, axis, before, after))


def windows(x: Operand, axis: int, size: int, step: int = 1, dilation: int = 1) -> Ref:
    """The axis counts windows that start `step` apart, and a new last axis holds each."""
    of = as_ref(x)
    return of._rearranged(native.windows(of._handle, axis, size, step, dilation))


# ---- Products ----


def matmul(a: Operand, b: Operand) -> Ref:
    """(..., m, k) times (..., k, n). Unlike `@`, it allows no rounding of a computed factor."""
    return apply(native.matmul, a, b)


def dot(x: Operand, y: Operand) -> Ref:
    """The sum of x * y along the last axis."""
    return apply(native.dot, x, y)


def axpy(alpha: Operand, x: Operand, y: Operand) -> Ref:
    """alpha * x + y."""
    return apply(native.axpy, alpha, x, y)


def gemv(alpha: Operand, a: Operand, x: Operand, beta: Operand, y: Operand) -> Ref:
    """alpha * a @ x + beta * y. If beta is 0, y is ignored."""
    return apply(native.gemv, alpha, a, x, beta, y)


def addmm(alpha: Operand, a: Operand, b: Operand, beta: Operand, c: Operand) -> Ref:
    """alpha * a @ b + beta * c. If beta is 1, the product may first be rounded as c is."""
    return apply(native.addmm, alpha, a, b, beta, c)


def triangle_of(x: Operand, triangle: str, other: Operand = 0) -> Ref:
    """The "upper" or "lower" triangle of x with its diagonal, and `other` in the rest."""
    which = chosen(TRIANGLES, triangle)
    return apply(lambda of, rest: native.triangle_of(of, which, rest), x, other)


def trsm(
    alpha: Operand, a: Operand, triangle: str, b: Operand, x: Operand, unit_diagonal: bool = False
) -> Ref:
    """What the solution of A X = alpha B must be, given `result_of` the kernel's."""
    form = chosen(TRIANGLES, triangle), unit_diagonal
    return apply(lambda *refs: native.trsm(*refs[:2], *form, *refs[2:]), alpha, a, b, x)


def attention(
    q: Operand,
    k: Operand,
    v: Operand,
    *,
    scale: float | None = None,
    causal: bool | str = False,
    mask: Operand = None,
    bias: Operand = None,
    query_lengths: Operand = None,
    key_lengths: Operand = None,
    weights: DType = None,
    scaled_queries: DType = None,
) -> Ref:
    """Attention of (..., heads, queries, d), (..., groups, keys, d) and (..., groups, keys, e).

    With `causal` query i sees keys 0 to i, or with "from_end" the last query sees all. It sees a
    key only where `mask` is not zero. `bias` is added to the scaled scores. The lengths have an
    entry for each item of the first axis. The kernel may round softmax's result to the type
    `weights`, by default that of v. If it scales the queries first and rounds them, give that type
    as `scaled_queries`.
    """
    given = dict(mask=mask, bias=bias, query_lengths=query_lengths, key_lengths=key_lengths)
    extra = {name: as_ref(x) for name, x in given.items() if x is not None}
    kinds = {False: native.NOT_CAUSAL, True: native.CAUSAL, "from_end": native.CAUSAL_FROM_END}
    options = native.attention_options(
        scale=scale or 0,
        causal=chosen(kinds, causal),
        weights=0 if weights is None else type_of(weights),
        scaled_queries=0 if scaled_queries is None else type_of(scaled_queries),
        **{name: x._operand() for name, x in extra.items()},
    )
    # The library takes a scale of zero for the default.
    refs = [mul(q, 0) if scale == 0 else as_ref(q), as_ref(k), as_ref(v)]
    handle = native.attention(*(x._operand() for x in refs), options)
    return derived(handle, [*refs, *extra.values()])


def convolution(
    x: Operand,
    filters: Operand,
    *,
    stride: Shape = 1,
    padding: Shape = 0,
    dilation: Shape = 1,
    groups: int = 1,
) -> Ref:
    """(N, H, W, C) and (K, R, S, C / groups) give (N, P, Q, K), with one to three spatial axes."""
    x = as_ref(x)
    options = native.convolution_options(
        stride=for_each_axis(stride, x.ndim - 2),
        padding=for_each_axis(padding, x.ndim - 2),
        dilation=for_each_axis(dilation, x.ndim - 2),
        groups=groups,
    )
    return apply(native.convolution, x, filters, then=(options,))


# ---- What the kernel does to its numbers ----


def cast(x: Operand, dtype: DType) -> Ref:
    """The kernel must round to this type here, to nearest."""
    made = apply(native.cast, x, then=(type_of(dtype),))
    made._type = made._stored = type_of(dtype)
    return made


def rounded(x: Operand, dtype: DType) -> Ref:
    """The kernel may round to this float type here, or round a multiple of x."""
    made = apply(native.rounded, x, then=(type_of(dtype),))
    made._stored = type_of(dtype)
    return made


def approximate(x: Operand, ulps: float) -> Ref:
    """The kernel's x may be off by this many more ULP of its arithmetic."""
    return apply(native.approximate, x, then=(ulps,))


def as_exact(x: Operand) -> Ref:
    """x with no error, for one whose error cancels, as the maximum's does in softmax."""
    return apply(native.as_exact, x)


def with_error(x: Operand, deviation: Operand, drift: Operand) -> Ref:
    """The value of x with these errors, as `evaluate` gives them."""
    return apply(native.with_error, x, deviation, drift)


def like_baseline(precise: Operand, baseline: Operand, multiple: float = 2) -> Ref:
    """`precise`, within a multiple of the largest error of a baseline in the kernel's precision."""
    return apply(native.like_baseline, precise, baseline, then=(multiple,))


def claiming(x: Operand, **claims: Any) -> Ref:
    """Says how the kernel computes all of x, by the members of `devbuf_claims`.

    `arithmetic`, `accumulator`, `multiplier` and `partial` are types; `accumulator_bits`, `splits`
    and `depth` are counts; `truncates` and `meant` are flags.
    """
    for name in {"arithmetic", "accumulator", "multiplier", "partial"} & claims.keys():
        claims[name] = type_of(claims[name])
    of = as_ref(x)
    return of._rearranged(native.claiming(of._handle, native.claims(**claims)))
