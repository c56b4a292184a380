"""Tensors in .npy, .npz, .safetensors and .csv files."""

import os
from collections.abc import Mapping
from typing import Any

from . import _native as native
from ._devices import handle_of
from ._scaled import Scaled
from ._tensor import Tensor, own
from ._views import borrow, borrow_to_write, finish_writing

Path = str | os.PathLike[str]


def save(path: Path, data: Any, metadata: Mapping[str, str] | None = None) -> None:
    """Writes an array, or a dict of them, in the format of the extension. It is atomic."""
    named = data if isinstance(data, Mapping) else {"tensor": data}
    borrowed = [borrow(array) for array in named.values()]
    texts = [text for pair in (metadata or {}).items() for text in pair]
    if not all(isinstance(text, str) for text in [*named, *texts]):
        raise TypeError("names and metadata must be strings")
    if named is data or texts:
        native.save_all(path, len(borrowed), named, [b.view for b in borrowed], texts)
    else:
        native.save(path, borrowed[0].view)


def load(path: Path, name: str | None = None, *, device: object = None) -> Tensor:
    """One tensor of a file, in new memory. It needs no name if the file holds no other."""
    return own(native.alloc_loaded(handle_of(device), path, name))


def load_into(array: Any, path: Path, name: str | None = None) -> None:
    """Reads one tensor of a file into an array of its shape, converting the type."""
    target = borrow_to_write(array)
    native.load(path, name, target.view)
    finish_writing(target.view)


def save_scaled(path: Path, tensors: Mapping[str, Scaled]) -> None:
    """Writes a .safetensors file, with the parts as NAME, NAME_scale and NAME_scale_2."""
    native.save_scaled(path, len(tensors), tensors, [x._views() for x in tensors.values()])


def load_scaled(to: Scaled, path: Path, name: str) -> None:
    """Reads a scaled tensor into one of the same types, shape and blocks, in any layouts."""
    views = to._views(to_write=True)
    native.load_scaled(path, name, views)
    finish_writing(views.values)


def tensor_names(path: Path) -> list[str]:
    """The names of the tensors in a file."""
    file = native.file_open(path)
    try:
        return [native.file_tensor(file, i).name for i in range(native.file_count(file))]
    finally:
        native.file_close(file)
