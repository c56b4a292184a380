# The members are generated from the C headers; see native/generate.py.
from typing import Any

def __getattr__(name: str) -> Any: ...
