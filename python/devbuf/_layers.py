"""The activations, norms, pools and losses of `torch.nn.functional`."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from . import ref
from ._expression import Operand, Ref, as_ref
from ._patterns import chosen
from ._shaping import chunk, flatten, gather, index_select, movedim, pad, unflatten
from ._types import as_shape, for_each_axis, format_of


def softplus(x: Ref, beta: float = 1, threshold: float = 20) -> Ref:
    return ref.where(x * beta > threshold, x, ref.log(ref.exp(x * beta) + 1) / beta)


def _hard_sigmoid(x: Ref) -> Ref:
    return ref.minimum(ref.relu(x + 3), 6) / 6


def glu(x: Ref, dim: int = -1) -> Ref:
    value, gate = chunk(x, 2, dim)
    return value * ref.sigmoid(gate)


def dropout(x: Ref, p: float = 0.5, training: bool = True, *, train: bool = True) -> Ref:
    if p and training and train:
        raise NotImplementedError("dropout in training")
    return x


def _affine(x: Ref, weight: Operand, bias: Operand) -> Ref:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _normalized(norm: Callable[..., Ref], x: Ref, shape: Any, epsilon: float) -> Ref:
    shape = as_shape(shape)
    if x.shape[-len(shape) :] != shape:
        raise ValueError(f"the shape {x.shape} does not end in {shape}")
    return ref.reshaped(norm(flatten(x, -len(shape)), -1, epsilon), x.shape)


def layer_norm(
    x: Ref, normalized_shape: Any, weight: Operand = None, bias: Operand = None, eps: float = 1e-5
) -> Ref:
    return _affine(_normalized(ref.layer_norm, x, normalized_shape, eps), weight, bias)


def rms_norm(x: Ref, normalized_shape: Any, weight: Operand = None, eps: Any = None) -> Ref:
    if eps is None:  # that of the type which PyTorch computes in
        eps = 2.0 ** -max(format_of(x._type).mantissa, 23)
    return _affine(_normalized(ref.rms_norm, x, normalized_shape, eps), weight, None)


def group_norm(
    x: Ref, num_groups: int, weight: Operand = None, bias: Operand = None, eps: float = 1e-5
) -> Ref:
    groups = flatten(unflatten(x, 1, (num_groups, -1)), 2)
    normal = ref.reshaped(ref.layer_norm(groups, -1, eps), x.shape)
    return movedim(_affine(movedim(normal, 1, -1), weight, bias), -1, 1)


def batch_norm(
    x: Ref,
    running_mean: Operand,
    running_var: Operand,
    weight: Operand = None,
    bias: Operand = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Ref:
    x = movedim(x, 1, -1)
    if training:
        x = ref.reshaped(ref.layer_norm(flatten(x, 0, -2), 0, eps), x.shape)
    else:  # kernels may scale x and the mean before they subtract
        centred = ref.approximate(x, 3) - ref.approximate(running_mean, 3)
        x = centred / ref.sqrt(ref.add(running_var, eps))
    return movedim(_affine(x, weight, bias), -1, 1)


def normalize(x: Ref, p: float = 2, dim: int = 1, eps: float = 1e-12) -> Ref:
    return x / ref.maximum(x.norm(p, dim, keepdim=True), eps)


def cosine_similarity(x: Ref, x2: Operand, dim: int = 1, eps: float = 1e-8) -> Ref:
    cosine: Ref = (normalize(x, 2, dim, eps) * normalize(as_ref(x2), 2, dim, eps)).sum(dim)
    return cosine


def _pooled(
    axes: int,
    takes_max: bool,
    x: Ref,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    **options: Any,
) -> Ref:
    usual = dict(ceil_mode=False, return_indices=False, count_include_pad=True, dilation=1)
    for name, value in options.items():
        if value != usual.get(name):
            raise NotImplementedError(f"{name}={value!r}")
    sides = [n for n in reversed(for_each_axis(padding, axes)) for _ in range(2)]
    x, first = pad(x, sides, value=-math.inf if takes_max else 0), x.ndim - axes
    sizes = zip(for_each_axis(kernel_size, axes), for_each_axis(stride or kernel_size, axes))
    for axis, (size, step) in enumerate(sizes, first):
        x = ref.windows(x, axis, size, step)
    return (ref.max if takes_max else ref.mean)(flatten(x, -axes))[..., 0]


def _loss(losses: Ref, reduction: str, counts: Ref | None = None) -> Ref:
    if reduction == "none":
        return losses
    total: Ref = losses.sum()
    count = math.prod(losses.shape) if counts is None else counts.sum()
    return total / count if chosen({"mean": True, "sum": False}, reduction) else total


def one_hot(x: Ref, num_classes: int) -> Ref:
    each = x[..., None]
    classes = ref.coordinate(ref.broadcast_to(each, (*x.shape, num_classes)), -1)
    return ref.cast(each == classes, "s64")


def nll_loss(
    x: Ref,
    target: Operand,
    weight: Operand = None,
    size_average: None = None,
    ignore_index: int = -100,
    reduce: None = None,
    reduction: str = "mean",
    label_smoothing: float = 0,
) -> Ref:
    target, classes = as_ref(target), movedim(x, min(x.ndim - 1, 1), -1)
    if target.ndim == x.ndim or label_smoothing or (size_average, reduce) != (None, None):
        raise NotImplementedError("probabilities, label_smoothing, size_average and reduce")
    counts = target != ignore_index
    losses = -gather(classes, -1, target[..., None])[..., 0]
    if weight is not None:
        weights = index_select(as_ref(weight), 0, target)
        return _loss(
            ref.where(counts, losses * weights, 0), reduction, ref.where(counts, weights, 0)
        )
    return _loss(ref.where(counts, losses, 0), reduction, counts)


def cross_entropy(x: Ref, *args: Any, **options: Any) -> Ref:
    return nll_loss(ref.log_softmax(x, min(x.ndim - 1, 1)), *args, **options)


def mse_loss(x: Ref, target: Operand, reduction: str = "mean", **others: None) -> Ref:
    if any(value is not None for value in others.values()):
        raise NotImplementedError(", ".join(others))
    return _loss((x - target) ** 2, reduction)


_GELUS = {"none": ref.gelu, "tanh": ref.gelu_tanh}
_ACTIVATIONS: dict[str, Callable[..., Ref]] = {
    "relu": ref.relu,
    "silu": ref.silu,
    "relu6": lambda x: ref.minimum(ref.relu(x), 6),
    "leaky_relu": lambda x, negative_slope=0.01: ref.where(x > 0, x, x * negative_slope),
    "elu": lambda x, alpha=1: ref.where(x > 0, x, (ref.exp(x) - 1) * alpha),
    "hardtanh": lambda x, min_val=-1, max_val=1: ref.minimum(ref.maximum(x, min_val), max_val),
    "hardsigmoid": _hard_sigmoid,
    "hardswish": lambda x: x * _hard_sigmoid(x),
    "log_sigmoid": lambda x: ref.minimum(x, 0) - ref.log(ref.exp(-abs(x)) + 1),
    "mish": lambda x: x * ref.tanh(softplus(x)),
    "dropout": dropout,
}
_OTHERS: Sequence[Callable[..., Ref]] = (
    *(softplus, glu, layer_norm, rms_norm, group_norm, batch_norm, normalize),
    *(cosine_similarity, one_hot, nll_loss, cross_entropy, mse_loss),
)
FUNCTIONS: dict[str, Any] = {
    **_ACTIVATIONS,
    **{function.__name__: function for function in _OTHERS},
    "gelu": lambda x, approximate="none": chosen(_GELUS, approximate)(x),
    **{f"max_pool{n}d": functools.partial(_pooled, n, True) for n in (1, 2, 3)},
    **{f"avg_pool{n}d": functools.partial(_pooled, n, False) for n in (1, 2, 3)},
}
