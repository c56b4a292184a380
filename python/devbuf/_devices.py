"""One handle for each device, open for the life of the process.

No stream is ever set on one. The library then waits for the whole device before it reads, and has
finished when it returns, so its work is in order with whichever stream a framework is using.
"""

import functools

from . import _native as native

handles: dict[str, int] = {}  # by the device's own name


def _shared(opened: int) -> int:
    """A device goes by several names, and a check must cover the tensors of all."""
    kept = handles.setdefault(native.info(opened).name, opened)
    if kept != opened:
        native.close(opened)
    return kept


@functools.cache
def _open(name: str | None) -> int:
    return _shared(native.open(name))


def handle_of(device: object) -> int:
    """`device` is None, devbuf's name, or PyTorch's, in which every GPU is "cuda"."""
    if device is None:
        return _open(native.variable("DEVBUF_DEVICE") or None)
    return _open(str(device).replace("cuda", "gpu"))


@functools.cache
def handle_at(dlpack_type: int, index: int) -> int:
    return _shared(native.open_dlpack(dlpack_type, index))


@functools.cache
def dlpack_place(handle: int) -> tuple[int, int]:
    """Of the device's own memory."""
    kind, index = native.dlpack_device(native.view(device=handle))
    return kind, index


def pytorch_name(handle: int) -> str:
    info = native.info(handle)
    return "cpu" if info.vendor == native.CPU else f"cuda:{info.index}"


def devices() -> list[str]:
    """The names of this machine's GPUs, and then "cpu"."""
    return [info.name for info in native.list_devices()]
