"""Fills and compares PyTorch tensors where they lie.

usage: torch_in_place.py BRIDGE DEVICE
BRIDGE is torch_bridge.c as a shared library, and DEVICE is cpu, or gpu for PyTorch's first GPU.
"""

import ctypes
import sys
from typing import Any

import torch

bridge = ctypes.CDLL(sys.argv[1])
bridge.devbuf_error.restype = ctypes.c_char_p
pointer_in = ctypes.pythonapi.PyCapsule_GetPointer
pointer_in.argtypes = [ctypes.py_object, ctypes.c_char_p]
pointer_in.restype = ctypes.c_void_p
device = ctypes.c_void_p()


class Borrowed:
    """A DLManagedTensor as a ctypes argument. The capsule keeps it alive."""

    def __init__(self, tensor: Any) -> None:
        self.capsule = tensor.__dlpack__()
        self._as_parameter_ = ctypes.c_void_p(pointer_in(self.capsule, b"dltensor"))


def must(status: int) -> None:
    if status != 0:
        raise RuntimeError(bridge.devbuf_error().decode())


def is_close(got: torch.Tensor, want: torch.Tensor) -> bool:
    passed, text = ctypes.c_bool(), ctypes.create_string_buffer(8192)
    must(bridge.compare(device, Borrowed(got), Borrowed(want), ctypes.byref(passed), text))
    print(text.value.decode())
    return passed.value


must(bridge.devbuf_open(sys.argv[2].encode(), ctypes.byref(device)))
x = torch.zeros(512, 384, dtype=torch.bfloat16, device="cpu" if sys.argv[2] == "cpu" else "cuda")
must(bridge.fill_normal(device, Borrowed(x.T), ctypes.c_uint64(7)))
assert abs(x.float().std().item() - 1) < 0.01

got, want = torch.tanh(x), torch.tanh(x.double())
assert is_close(got, want)
got[300, 17] = 2
assert not is_close(got, want)
must(bridge.devbuf_close(device))
