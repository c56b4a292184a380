"""What a fill writes. The data depends on the seed, the pattern and the type, and on nothing else.

Every constructor also takes the modifiers of `devbuf_pattern` as keywords, such as `sparsity=0.5`,
`nans=0.01`, `triangle="lower"`, `symmetry="hermitian"` and `band=(1, 2)`.
"""

from typing import Any

from . import _native as native
from ._types import format_of

TRIANGLES = {None: native.FULL, "upper": native.UPPER, "lower": native.LOWER}
_SYMMETRIES = {None: native.GENERAL, "symmetric": native.SYMMETRIC, "hermitian": native.HERMITIAN}


def chosen(choices: dict[Any, Any], choice: object) -> Any:
    if choice not in choices:
        raise ValueError(f"{choice!r} is none of {', '.join(map(repr, choices))}")
    return choices[choice]


class Pattern:
    """What a fill writes. `devbuf.normal` and its kin make one."""

    def __init__(self, pattern: Any, modifiers: dict[str, Any]) -> None:
        self._pattern = self._modified(pattern, modifiers) if modifiers else pattern

    @staticmethod
    def _modified(pattern: Any, modifiers: dict[str, Any]) -> Any:
        for name, choices in ("triangle", TRIANGLES), ("symmetry", _SYMMETRIES):
            if name in modifiers:
                modifiers[name] = chosen(choices, modifiers[name])
        if "band" in modifiers:
            below, above = modifiers["band"]
            modifiers["band"] = native.band(limited=True, below=below, above=above)
        return native.pattern(pattern, **modifiers)


def unwrap(pattern: Pattern) -> Any:
    if not isinstance(pattern, Pattern):
        raise TypeError(f"expected a pattern such as devbuf.normal(0, 1), not {pattern!r}")
    return pattern._pattern


def normal(mean: float = 0, sigma: float = 1, **modifiers: Any) -> Pattern:
    """Normally distributed values."""
    return Pattern(native.normal(mean, sigma), modifiers)


def uniform(low: float, high: float, **modifiers: Any) -> Pattern:
    """Evenly distributed values. Both ends are included."""
    return Pattern(native.uniform(low, high), modifiers)


def integer(low: int, high: int, **modifiers: Any) -> Pattern:
    """Evenly distributed whole numbers. Both ends are included."""
    return Pattern(native.integer(low, high), modifiers)


def random_bits(**modifiers: Any) -> Pattern:
    """Any code, NaNs included, but the mark of an element that was never written."""
    return Pattern(native.random_bits(), modifiers)


def sparse_metadata(kept: int) -> Pattern:
    """Metadata for 2:4 (kept=2) or 1:2 (kept=1) structured sparsity, in an integer type."""
    return Pattern(native.sparse_metadata(kept), {})


def constant(value: complex, **modifiers: Any) -> Pattern:
    """One value everywhere."""
    return Pattern(native.complex_constant(value.real, value.imag), modifiers)


def constant_bits(code: int, **modifiers: Any) -> Pattern:
    """One code in every scalar."""
    return Pattern(native.constant_bits(code), modifiers)


def sequence(start: float = 0, step: float = 1, **modifiers: Any) -> Pattern:
    """`start + step * i`, where i counts the elements in C order."""
    return Pattern(native.sequence(start, step), modifiers)


def sine(**modifiers: Any) -> Pattern:
    """`sin(i)`, where i counts the elements in C order."""
    return Pattern(native.sine(), modifiers)


def cosine(**modifiers: Any) -> Pattern:
    """`cos(i)`, where i counts the elements in C order."""
    return Pattern(native.cosine(), modifiers)


def diagonal(on: float = 1, off: float = 0, **modifiers: Any) -> Pattern:
    """One value on the diagonal and another off it; by default the identity."""
    return Pattern(native.diagonal(on, off), modifiers)


def default_for(type_: int) -> Pattern:
    """Normal values that are rounded to integers would leave most of their bits untested."""
    form = format_of(type_)
    if form.exponent:
        return normal(0, 1)
    if form.bits > 16:
        name = native.type_name(type_)
        raise ValueError(f"no data suits every use of {name}; give a pattern, as devbuf.integer")
    return random_bits()


def poison() -> Pattern:
    """The mark of elements that were never written."""
    return Pattern(native.poison(), {})
