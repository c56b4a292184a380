"""A first test in Python. Run it with pytest."""

import torch

import devbuf


def softmax(x: torch.Tensor, y: torch.Tensor) -> None:
    """Stands for your kernel."""
    y.copy_(x.float().softmax(-1))


def test_softmax() -> None:
    with devbuf.Case(seed=42) as case:
        x = case.input((37, 1000), "bf16", devbuf.normal(0, 1))
        y = case.output((37, 1000), "bf16")
        y.want(devbuf.ref.softmax(x, -1))
        for _ in case.trials():
            softmax(torch.from_dlpack(x), torch.from_dlpack(y))
