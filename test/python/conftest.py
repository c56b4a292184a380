"""The tests run on the device that DEVBUF_DEVICE names, with PyTorch's tensors there too."""

from collections.abc import Iterator

import pytest
import torch

import devbuf


@pytest.fixture(autouse=True)
def tensors_on_the_device() -> Iterator[None]:
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False
    with torch.device(devbuf.tensor(0, "u8").device):
        yield
