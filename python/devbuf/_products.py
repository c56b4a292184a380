"""PyTorch's matrix products, convolutions and attention."""

import math
import string
from typing import Any

from . import _native as native
from . import ref
from ._expression import Operand, Ref, as_ref
from ._shaping import merged, movedim, pad, squeeze, unsqueeze
from ._types import DType, bits_of, for_each_axis, format_of


def _factors(a: Operand, b: Operand) -> tuple[Ref, Ref]:
    """Matrix units take both factors in one type. So a kernel may round a factor that it has
    computed, such as attention's weights, to the 16-bit type of the other."""

    def factor(x: Ref, other: Ref) -> Ref:
        type_ = other._stored if bits_of(other._stored) == 16 else x._type
        if x._stored or bits_of(type_) != 16 or not format_of(type_).exponent:
            return x
        return ref.rounded(x, native.type_name(type_))

    a, b = as_ref(a), as_ref(b)
    return factor(a, b), factor(b, a)


def matmul(x: Operand, other: Operand) -> Ref:
    a, b = _factors(x, other)
    product = ref.matmul(a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b)
    product = squeeze(product, -2) if a.ndim == 1 else product
    return squeeze(product, -1) if b.ndim == 1 else product


def addmm(x: Operand, mat1: Operand, mat2: Operand, *, beta: float = 1, alpha: float = 1) -> Ref:
    return ref.addmm(alpha, *_factors(mat1, mat2), beta, x)


def linear(x: Ref, weight: Operand, bias: Operand = None) -> Ref:
    if bias is None:
        return matmul(x, as_ref(weight).T)
    return addmm(bias, x, as_ref(weight).T) if x.ndim > 1 else linear(x[None], weight, bias)[0]


def scaled_mm(
    x: Ref,
    mat2: Operand,
    scale_a: Operand,
    scale_b: Operand,
    bias: Operand = None,
    scale_result: Operand = None,
    out_dtype: DType = None,
    use_fast_accum: bool = False,
) -> Ref:
    a, b, scale_a, scale_b = map(as_ref, (x, mat2, scale_a, scale_b))
    is_single = math.prod(scale_a.shape) == math.prod(scale_b.shape) == 1
    by_row = (scale_a.shape, scale_b.shape) == ((len(a), 1), (1, b.shape[-1]))
    if not (is_single or by_row) or scale_result is not None:
        raise NotImplementedError("block scales and scale_result; see devbuf.Scaled")
    scales = scale_a * scale_b
    product = ref.claiming(ref.matmul(a, b), accumulator_bits=14 * use_fast_accum) * scales
    result: Ref = (product if bias is None else product + bias).to(dtype=out_dtype)
    return result


def _labels(equation: str, operands: list[Ref]) -> tuple[list[str], str]:
    """The letters of each operand and of the result, with spare ones in place of an ellipsis."""
    inputs, arrow, output = equation.replace(" ", "").partition("->")
    terms = inputs.split(",")
    counts = [x.ndim - len(t) + 3 if "..." in t else 0 for t, x in zip(terms, operands)]
    spare = "".join(c for c in string.ascii_letters if c not in equation)[: max(counts)]
    if not arrow:
        output = "..." + "".join(sorted(c for c in inputs if c.isalpha() and inputs.count(c) == 1))
    terms = [t.replace("...", spare[len(spare) - n :]) for t, n in zip(terms, counts)]
    ranks = [len(set(t)) for t in terms]
    if ranks != [x.ndim for x in operands] or inputs.count(",") >= len(terms):
        raise NotImplementedError(f"{equation!r} needs one distinct letter for each axis")
    return terms, output.replace("...", spare)


def _arranged(x: Ref, own: str, *groups: str) -> Ref:
    """An axis for each group of letters. Those of no group are summed."""
    order = [own.index(c) for c in "".join(groups)]
    shape = [math.prod(x.shape[own.index(c)] for c in group) for group in groups]
    x = ref.permuted(x, order + [axis for axis in range(x.ndim) if axis not in order])
    if len(order) < x.ndim:
        x = ref.sum(merged(x, range(len(order), x.ndim)))
    return ref.reshaped(x, shape)


def einsum(equation: str, *operands: Any) -> Ref:
    refs = [as_ref(x) for x in (operands[0] if isinstance(operands[0], list) else operands)]
    terms, output = _labels(equation, refs)
    a, own = refs[0], terms[0]
    for i, (b, other) in enumerate(zip(refs[1:], terms[1:]), 2):
        needed = output + "".join(terms[i:])
        batch = "".join(c for c in own if c in other and c in needed)
        inner = "".join(c for c in own if c in other and c not in needed)
        rows = "".join(c for c in own if c not in other and c in needed)
        columns = "".join(c for c in other if c not in own and c in needed)
        extents = {**dict(zip(own, a.shape)), **dict(zip(other, b.shape))}
        left = _arranged(a, own, *batch, rows, inner)
        right = _arranged(b, other, *batch, inner, columns)
        product = matmul(left, right) if inner else left * right
        a = ref.reshaped(product, [*product.shape[:-2], *(extents[c] for c in rows + columns)])
        own = batch + rows + columns
    return _arranged(a, own, *output)


def convolution(
    x: Ref,
    weight: Operand,
    bias: Operand = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Ref:
    weight = as_ref(weight)
    if x.ndim < weight.ndim:
        return convolution(x[None], weight, bias, stride, padding, dilation, groups)[0]
    if padding == "same":
        spans = zip(weight.shape[2:], for_each_axis(dilation, x.ndim - 2))
        extras = [(taps - 1) * step for taps, step in spans]
        x = pad(x, [side for n in reversed(extras) for side in (n // 2, n - n // 2)])
    image, filters = (movedim(factor, 1, -1) for factor in _factors(x, weight))
    padding = 0 if padding in ("same", "valid") else padding
    result = ref.convolution(
        image, filters, stride=stride, padding=padding, dilation=dilation, groups=groups
    )
    if bias is not None:  # libraries add it to a result that they have stored
        result = ref.rounded(result, x.dtype) + bias
    return movedim(result, -1, 1)


def scaled_dot_product_attention(
    query: Ref,
    key: Operand,
    value: Operand,
    attn_mask: Operand = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Ref:
    if dropout_p:
        raise NotImplementedError("dropout")
    given = None if attn_mask is None else as_ref(attn_mask)
    mask, bias = (
        (given, None) if given is not None and given._type == native.BOOL else (None, given)
    )
    return ref.attention(
        *_factors(query, key), value, scale=scale, causal=bool(is_causal), mask=mask, bias=bias
    )


FUNCTIONS: dict[str, Any] = {
    "matmul": matmul,
    "mm": lambda x, mat2: matmul(x, mat2),
    "bmm": lambda x, mat2: matmul(x, mat2),
    "mv": lambda x, vec: matmul(x, vec),
    "dot": lambda x, tensor: ref.dot(x, tensor)[0],
    "outer": lambda x, vec2: unsqueeze(x, 1) * vec2,
    "addmm": addmm,
    "baddbmm": lambda x, batch1, batch2, **factors: addmm(x, batch1, batch2, **factors),
    "addmv": lambda x, mat, vec, *, beta=1, alpha=1: ref.gemv(alpha, mat, vec, beta, x),
    "linear": linear,
    "_int_mm": lambda x, mat2: ref.cast(ref.matmul(x, mat2), "s32"),
    "_scaled_mm": scaled_mm,
    "einsum": einsum,
    **dict.fromkeys(["conv1d", "conv2d", "conv3d"], convolution),
    "scaled_dot_product_attention": scaled_dot_product_attention,
}
