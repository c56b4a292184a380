"""As much of devbuf as the scripts here need, through ctypes. Set DEVBUF_LIBRARY to its path."""

import ctypes
import os
from typing import Any

import torch

LIBRARY = ctypes.CDLL(os.environ.get("DEVBUF_LIBRARY", "libdevbuf.so.1"))
LIBRARY.devbuf_error.restype = ctypes.c_char_p


class Layout(ctypes.Structure):
    _fields_ = [("words", ctypes.c_uint64 * 37)]


class View(ctypes.Structure):
    _fields_ = [("words", ctypes.c_uint64 * 53)]


class Report(ctypes.Structure):
    _fields_ = [("verdict", ctypes.c_int), ("words", ctypes.c_uint64 * 493)]

    def __str__(self) -> str:
        text = ctypes.create_string_buffer(8192)
        LIBRARY.devbuf_report_text(ctypes.byref(self), text, ctypes.c_size_t(len(text)))
        return text.value.decode()

    def word(self) -> str:
        return ("fail", "inconclusive", "pass")[int(self.verdict)]


class Ref(ctypes.Structure):
    _fields_ = [("id", ctypes.c_uint64), ("bits", ctypes.c_uint64)]


class Claims(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_int) for name in ("arithmetic", "accumulator", "accumulator_bits")),
        *((name, ctypes.c_int) for name in ("multiplier", "partial", "splits")),
        ("rest", ctypes.c_uint64 * 10),
    ]


class Attention(ctypes.Structure):
    _fields_ = [
        ("scale", ctypes.c_double),
        ("causal", ctypes.c_int),
        ("rest", ctypes.c_uint64 * 17),
    ]


def check(status: int) -> None:
    if status:
        raise RuntimeError(LIBRARY.devbuf_error().decode())


DEVICE = ctypes.c_void_p()
check(LIBRARY.devbuf_open(b"gpu", ctypes.byref(DEVICE)))


def call(name: str, result: Any, *arguments: Any) -> Any:
    function = getattr(LIBRARY, "devbuf_" + name)
    function.restype = result
    return function(*(ctypes.c_double(a) if isinstance(a, float) else a for a in arguments))


def integers(*values: int) -> Any:
    return (ctypes.c_int64 * len(values))(*values)


def type_named(name: object) -> int:
    found = ctypes.c_int()
    check(LIBRARY.devbuf_type_named(str(name).split(".")[-1].encode(), ctypes.byref(found)))
    return found.value


# A view only points to a tensor's memory, so the tensors are kept here until the caller is done.
OPERANDS: list[torch.Tensor] = []


def view(x: torch.Tensor) -> Any:
    OPERANDS.append(x)
    shape, strides = integers(*x.shape), integers(*x.stride())
    layout = call("strided", Layout, type_named(x.dtype), x.dim(), shape, strides)
    return call("wrap", View, DEVICE, 0, ctypes.c_void_p(x.data_ptr()), layout)


def ref(name: str, *arguments: Any) -> Any:
    """Calls devbuf_NAME, with tensors as their values."""
    operands = (call("value_of", Ref, view(a)) if torch.is_tensor(a) else a for a in arguments)
    return call(name, Ref, *operands)


def attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, causal: bool) -> Any:
    return ref("attention", q, k, v, ctypes.byref(Attention(causal=causal)))


def channels_last(x: torch.Tensor) -> torch.Tensor:
    return x.permute(0, 2, 3, 1)


def convolution(x: torch.Tensor, w: torch.Tensor, stride: int, padding: int, groups: int) -> Any:
    options = integers(*[stride] * 3, *[1] * 3, *[padding] * 3, groups, *[0] * 8)
    return ref("convolution", channels_last(x), channels_last(w), options)


def judge(got: torch.Tensor, want: Any) -> Report:
    report = Report()
    check(LIBRARY.devbuf_judge(view(got), want, ctypes.byref(report)))
    return report
