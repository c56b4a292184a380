"""A function of PyTorch gives a reference with the values that it gives tensors."""

import math
from collections.abc import Callable
from typing import Any

import numpy
import pytest
import torch
import torch.nn.functional as F

import devbuf
from devbuf import ref

# Each is evaluated with x (4, 6), y (4, 6), w (6, 5), v (6,), i (4,) of integers below 6, an
# image m (2, 4, 7, 6), filters k (6, 2, 3, 2), and heads q (2, 4, 5, 8).
EXPRESSIONS = """
    x + y; 2 - x; x * v; 1 / x; -x; +x; abs(x); x // 0.3; x % 0.7; x ** 2; x ** 5; x ** -3; x ** 0
    abs(x) ** 0.5; abs(x) ** -1.5; abs(x) ** y; 2 ** x; x ** i[:, None]; abs(x) ** 0.3; i // 2
    x @ w; v @ w; x @ v; v @ v; m @ w; x.T; m.mT; x.t(); torch.add(x, y, alpha=2); x.sub(y, alpha=3)
    torch.div(x, y, rounding_mode="trunc"); torch.addcmul(x, y, v, value=2); x.addcdiv(y, v)
    torch.lerp(x, y, 0.3); x.square(); x.reciprocal(); abs(x).rsqrt(); abs(x).sqrt(); x.exp()
    x.exp2(); x.expm1(); abs(x).log(); abs(x).log2(); abs(x).log10(); abs(x).log1p(); x.tanh()
    x.erf(); x.sin(); x.cos(); x.sigmoid(); (x * 3).floor(); x.ceil(); x.trunc(); (x * 3).round()
    x.sign(); (x * 3).long(); x.bool(); x.clamp(-0.5, 0.5); x.clamp(max=y); x.clamp_min(0)
    torch.maximum(x, y); torch.min(x, y); x < y; x <= 0; x > y; x >= y; i == 2; i != 2
    (x > 0) & (y > 0); (x > 0) | (y > 0); ~(x > 0); torch.where(x > 0, x, y); x.where(y > 0, v)
    x.masked_fill(y > 0, -math.inf).softmax(-1); x.tril(); x.triu(1); torch.tril(m, -2)
    torch.zeros_like(x) + torch.ones_like(x) * x; torch.complex(x, y).conj() * 1j
    x.sum(); x.sum(0); m.sum((0, 2), keepdim=True); torch.mean(m, dim=(-1, -2)); x.amax(1); x.min()
    x.max(1).values; x.min(dim=0, keepdim=True)[0]; x.logsumexp(1); x.var(); x.std(1); x.sum(axis=1)
    x.var(1, unbiased=False, keepdim=True); m.var((1, 2), correction=2); x.norm(); x.norm(1, dim=0)
    torch.linalg.vector_norm(x, math.inf, dim=1); F.softmax(x, dim=0); F.log_softmax(x, -1)
    torch.softmax(input=x, dim=1); x.sum().sum()
    x[1]; x[-1, 2]; x[1:3, ::2]; x[..., None]; m[0, ..., 1:]; x[:, i]; x[:, i - 6]; x[[2, 0]]
    m.reshape(8, -1); m.view(2, -1, 3); m.permute(0, 2, -1, 1); m.transpose(1, 3); m.movedim(1, -1)
    m.flatten(1, 2); m.unflatten(1, (2, -1)); x.unsqueeze(1); x[None].squeeze(); v.expand(3, -1)
    v.expand_as(x); x.view_as(y.T.contiguous()); x.repeat(2, 1, 2); x.repeat_interleave(2, dim=0)
    x.flip(0, 1); torch.cat(x.split(4, 1)[::-1], 1); torch.cat([x, y, x]); x.chunk(2, -1)[1]
    torch.stack(x.unbind(0), -1); x.narrow(1, -3, 2); x.unfold(1, 3, 2); x.gather(1, i[:2, None])
    x.index_select(1, i); F.embedding(i.view(2, 2), w); F.pad(x, (1, 2, 0, 1), value=3.0)
    x.size(1) * x.dim() * x.numel() * x.to(x.device).detach().clone()
    torch.mm(x, w); torch.bmm(q[0], q[1].mT); x.mv(v); v.dot(v); torch.outer(v, v)
    torch.addmm(v[:5], x, w, beta=2, alpha=3); torch.baddbmm(v[:5], q[0], q[1].mT)
    torch.addmv(x[:, 0], x, v); F.linear(m, w.T, v[:5]); F.linear(v, y, x[:, 0]); F.linear(x, y)
    torch.einsum("ij,jk", x, w); torch.einsum("bhqd,bhkd->bkhq", q, q); torch.einsum("ij->j", x)
    torch.einsum("...j,j->...", m, v); torch.einsum("ij,ij,jk->ki", x, y, w)
    torch.einsum("ij,ij->ij", x, y); torch.einsum("i,j->ji", v, x[:, 0])
    F.conv2d(m, k, v, 2, (1, 0), groups=2); F.conv2d(m[0, :2], k, padding="same", dilation=(2, 2))
    F.conv1d(m[..., 0], k[..., 0], groups=2); F.conv3d(m[None], k.view(3, 2, 2, 3, 2))
    F.scaled_dot_product_attention(q, q * 0.5, -q, is_causal=True, scale=0.2)
    F.scaled_dot_product_attention(q, q[:, :2], q[:, 2:], enable_gqa=True)
    F.scaled_dot_product_attention(q, q, q, w[:5])
    F.scaled_dot_product_attention(q, q, q, w[:5] > -1)
    torch.view_as_real(torch.view_as_complex(x.reshape(4, 3, 2)) * 1j); torch.complex(x, y).imag
    x.log().isnan(); (1 / x.floor()).isinf(); x.log().isfinite(); x.roll(2, 1); x.roll(-4, 0)
    F.hardsigmoid(x.cpu() * 3); F.hardswish(x.cpu() * 3); F.logsigmoid(x * 30)
    (i / 2).long(); (i * 0.7).long(); (i / 2) // 0.75
    F.scaled_dot_product_attention(q, q, q, torch.where(w[:5] > -1, 0.0, -9.0).double())
    torch.stack(torch.var_mean(x, 1, keepdim=True, correction=0)); F.cosine_similarity(x, y)
    torch.special.erf(x).multiply(y).negative(); x * x.is_contiguous() * x.is_floating_point()
    x.cumsum(0); m.cumsum(-1); x.log().nan_to_num(2); (1 / x.floor()).nan_to_num(); F.one_hot(i, 7)
    x.clone().mul_(x).clamp_(max=1); F.relu(x + y, inplace=True)
    F.relu(x); F.relu6(x * 9); F.gelu(x); F.gelu(x, approximate="tanh"); F.silu(x); F.mish(x)
    F.leaky_relu(x, 0.2); F.elu(x); F.hardtanh(x); F.softplus(x * 20); F.glu(x); F.normalize(x)
    F.dropout(x, 0.5, False); F.layer_norm(x, (6,), v, v); F.layer_norm(m, (7, 6), eps=0.1)
    F.rms_norm(x, (6,), v); F.group_norm(m, 2, x[:, 0], x[:, 1]); F.batch_norm(x, v, v * v, v, v)
    F.batch_norm(m, None, None, training=True); F.max_pool2d(m, 3, 2, 1); F.avg_pool2d(m, 2)
    F.max_pool1d(m[0], 2); F.cross_entropy(x, i); F.cross_entropy(x, i, v.abs(), ignore_index=2)
    F.nll_loss(x, i, reduction="none"); F.mse_loss(x, y, reduction="sum")
"""


@pytest.mark.parametrize(
    "expression", [e.strip() for e in EXPRESSIONS.replace("\n", ";").split(";") if e.strip()]
)
def test_a_reference_has_the_values_of_pytorch(expression: str) -> None:
    shapes = dict(x=(4, 6), y=(4, 6), w=(6, 5), v=(6,), m=(2, 4, 7, 6), k=(6, 2, 3, 2))
    tensors = {n: torch.randn(s, dtype=torch.float64) for n, s in shapes.items()}
    tensors |= dict(q=torch.randn(2, 4, 5, 8, dtype=torch.float64), i=torch.tensor([2, 0, 5, 1]))
    scope = {"torch": torch, "F": F, "math": math}
    want = eval(expression, scope, tensors).resolve_conj().cpu().numpy()
    # With all operands as references, and then with each alone among tensors.
    used = set(compile(expression, "", "eval").co_names) & set(tensors)
    for names in [used, *({name} for name in sorted(used))]:
        got = eval(expression, scope, tensors | {n: devbuf.view(tensors[n]) for n in names})
        assert isinstance(got, devbuf.Ref) and got.shape == want.shape
        numpy.testing.assert_allclose(ref.evaluate(got)[0], want, rtol=1e-11, atol=1e-13)


@pytest.mark.parametrize(
    "function, words",
    [
        (lambda x: torch.fft.fft(x), "torch.fft.fft"),
        (lambda x: torch.argmax(x, 0), "torch.argmax.*top_indices"),
        (lambda x: F.interpolate(x, 2), "torch.nn.functional.interpolate"),
        (lambda x: F.dropout(x, 0.5), "dropout in training"),
        (lambda x: torch.exp(x, out=torch.empty(2, 3)), "torch.exp.*out"),
        (lambda x: torch.ones(2, 3).add_(x), "add_"),
        (lambda x: x.add_(1), "clone"),
        (lambda x: F.relu(x.T, inplace=True), "clone"),
        (lambda x: x.max(0).indices, "top_indices"),
        (lambda x: x[x > 0], "where"),
        (lambda x: F.embedding(torch.tensor([1]), x, max_norm=1), "max_norm"),
        (lambda x: x.cumprod(0), "cumprod"),
    ],
)
def test_what_is_not_supported_is_named(function: Callable[[Any], Any], words: str) -> None:
    with pytest.raises((NotImplementedError, AttributeError), match=words):
        function(devbuf.view(torch.ones(2, 3)))


def test_a_split_must_cover_its_axis() -> None:
    with pytest.raises(ValueError, match="do not add up"):
        devbuf.view(torch.ones(2, 5)).split([2, 2], 1)


def passes(got: torch.Tensor, reference: Callable[..., Any], *inputs: torch.Tensor) -> bool:
    return bool(devbuf.compare(got, reference(*map(devbuf.view, inputs))))


def test_a_module_with_parameters_gives_a_reference() -> None:
    layers = torch.nn.LayerNorm(64), torch.nn.Linear(64, 32), torch.nn.GELU(), torch.nn.Dropout()
    module, x = torch.nn.Sequential(*layers).eval(), torch.randn(50, 64)
    assert passes(module(x), module, x)
    assert not passes(module(x.half().float()), module, x)


def test_a_rounding_on_the_way_is_allowed_only_where_the_reference_has_it() -> None:
    def rounds_twice(x: Any, weight: Any) -> Any:
        normal = x.float() * torch.rsqrt(x.float().pow(2).mean(-1, keepdim=True) + 1e-6)
        return weight * normal.to(x.dtype)

    def rounds_once(x: Any, weight: Any) -> Any:
        return F.rms_norm(x.float(), (256,), weight.float(), 1e-6).type_as(x)

    inputs = torch.randn(64, 256).bfloat16(), torch.randn(256).bfloat16()
    assert passes(rounds_twice(*inputs), rounds_twice, *inputs)
    assert passes(rounds_once(*inputs), rounds_twice, *inputs)
    assert passes(rounds_once(*inputs), rounds_once, *inputs)
    assert not passes(rounds_twice(*inputs), rounds_once, *inputs)


def swiglu(a: Any, b: Any) -> Any:
    return F.silu(a) * b


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize(
    "function",
    [
        swiglu,
        lambda a, b: -(a * b) + torch.cat([-a[:, 32:], a[:, :32]], -1) * b.T,
        lambda a, b: torch.softmax(a @ b.T / 8, -1) @ b,
        lambda a, b: a * torch.rsqrt(a.pow(2).mean(-1, keepdim=True) + 1e-5) * b,
        lambda a, b: (a @ b).float(),
    ],
)
def test_a_function_in_16_bits_passes_as_its_own_kernel(function: Any, dtype: Any) -> None:
    a, b = torch.randn(2, 64, 64).to(dtype)
    assert passes(function(a, b), function, a, b)
    assert passes(function(a.float(), b.float()).to(function(a, b).dtype), function, a, b)
    assert not passes(function(a, b) * 1.1, function, a, b)


def test_roundings_in_16_bits_are_refused_after_float_and_by_ref() -> None:
    a, b = torch.randn(2, 64, 64).bfloat16()
    assert not passes(swiglu(a, b), lambda a, b: swiglu(a.float(), b), a, b)
    assert not passes(swiglu(a, b), lambda a, b: ref.silu(a) * b, a, b)
    assert not passes((a @ b).tanh(), lambda a, b: ref.tanh(a @ b), a, b)
    assert not passes((a @ b).T.float(), lambda a, b: (a @ b).T, a, b)


def test_work_in_place_changes_the_reference_under_all_its_names() -> None:
    def function(x: Any) -> Any:
        first = second = x.float() * 2
        first += 1
        F.relu(first, inplace=True)
        first.masked_fill_(x > 1, 5)
        return second

    x = torch.randn(64, 64).half()
    assert passes(function(x), function, x) and not passes(x.float() * 2, function, x)
    whole = devbuf.view(x) * 2
    part = whole[0]
    for changed in whole, part:
        with pytest.raises(NotImplementedError, match="clone"):
            changed.add_(1)


def test_a_last_conversion_does_not_loosen_the_verdict() -> None:
    def reference(x: Any) -> Any:
        return x.exp().to(torch.bfloat16).T

    x = torch.randn(64, 64)
    truncated = (x.exp().T.contiguous().view(torch.int32) & -65536).view(torch.float32).bfloat16()
    one_off = reference(x).clone()
    one_off.view(torch.int16)[3, 5] += 1
    assert passes(reference(x), reference, x)
    assert not passes(truncated, reference, x) and not passes(one_off, reference, x)


def test_log1p_and_expm1_must_keep_their_digits_near_zero() -> None:
    x = torch.logspace(-6, 0, 50)
    for function, naive in (torch.log1p, (x + 1).log()), (torch.expm1, x.exp() - 1):
        assert passes(function(x), function, x) and not passes(naive, function, x)


def test_a_conversion_to_fp8_must_be_made() -> None:
    def quantised(x: Any) -> Any:
        return x.to(torch.float8_e4m3fn).float() * 2

    x = torch.randn(64, 64)
    assert passes(quantised(x), quantised, x) and not passes(x * 2, quantised, x)


def test_attention_that_is_spelled_out_may_round_its_weights() -> None:
    def reference(q: Any, k: Any, v: Any) -> Any:
        return torch.softmax(q.float() @ k.float().transpose(-1, -2) / 8, -1) @ v.float()

    def kernel(q: Any, k: Any, v: Any, weights: torch.dtype) -> Any:
        rounded = torch.softmax(q.float() @ k.float().mT / 8, -1).to(weights)
        return (rounded.float() @ v.float()).half()

    q, k, v = torch.randn(3, 2, 100, 64).half()
    assert passes(kernel(q, k, v, torch.float16), reference, q, k, v)
    assert not passes(kernel(q, k, v, torch.bfloat16), reference, q, k, v)


def test_claims_allow_what_they_name() -> None:
    a, b = torch.randn(2, 64, 64)
    got, want = a.bfloat16().float() @ b.bfloat16().float(), ref.matmul(a, b)
    assert not devbuf.compare(got, want)
    assert devbuf.compare(got, ref.claiming(want, multiplier=torch.bfloat16))


def test_scaled_mm_takes_one_scale_or_one_for_each_row() -> None:
    a, b = torch.randn(2, 32, 32).to(torch.float8_e4m3fn)
    for of_a, of_b in torch.rand(2), (torch.rand(32, 1), torch.rand(1, 32)):
        want = torch._scaled_mm(devbuf.view(a), b, of_a, of_b, out_dtype=torch.float32)
        assert devbuf.compare(a.float() @ b.float() * of_a * of_b, want)
        assert not devbuf.compare(a.float() @ b.float() * of_a, want)
    with pytest.raises(NotImplementedError, match="block scales"):
        torch._scaled_mm(devbuf.view(a), b, torch.rand(32, 32), torch.rand(32, 32))


def test_formulas_take_their_options() -> None:
    q, k, v = torch.randn(3, 2, 2, 9, 8)
    short = F.scaled_dot_product_attention(q, k[:, :, :5], v[:, :, :5])
    assert devbuf.compare(short, ref.attention(q, k, v, key_lengths=[5, 5]))
    assert not devbuf.compare(short, ref.attention(q, k, v, key_lengths=[5, 6]))
    last = F.scaled_dot_product_attention(q[:, :, :1], k, v)
    assert devbuf.compare(last, ref.attention(q[:, :, :1], k, v, causal="from_end"))

    a, b = torch.randn(9, 9) + 9 * torch.eye(9), torch.randn(9, 4)
    x = torch.linalg.solve_triangular(a, b, upper=True)
    assert devbuf.compare(x, ref.trsm(1, a, "upper", b, ref.result_of(x)))
    assert not devbuf.compare(x, ref.trsm(1, a, "lower", b, ref.result_of(x)))
    assert devbuf.compare(a.tril(), ref.triangle_of(a, "lower", ref.anything()))


def test_numpy_leaves_its_operators_to_a_reference() -> None:
    x = numpy.arange(1.0, 7).reshape(2, 3)
    value, deviation, drift = ref.evaluate(x / ref.sum(x))
    numpy.testing.assert_allclose(value, x / x.sum(1, keepdims=True))
    assert (0 < deviation + drift).all() and (deviation + drift < 1e-14).all()
