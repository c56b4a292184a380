"""The tests run on the device that DEVBUF_DEVICE names, with PyTorch's tensors there too."""

import os
from collections.abc import Iterator

import pytest
import torch

import devbuf

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # or JAX takes most of the GPU


@pytest.fixture(autouse=True)
def tensors_on_the_device() -> Iterator[None]:
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False
    with torch.device(devbuf.tensor(0, "u8").device):
        yield
