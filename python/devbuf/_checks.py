"""Comparisons and assertions outside a case."""

import sys
from typing import Any

from . import _native as native
from ._errors import Failure, Report
from ._expression import Ref
from ._scaled import Scaled
from ._tensor import Tensor
from ._views import borrow

__tracebackhide__ = True


def tolerance_for(
    type_: int,
    atol: float | None = None,
    rtol: float | None = None,
    ulps: int | None = None,
    equal_nan: bool = False,
    meant: bool = False,
) -> Any:
    if atol is None and rtol is None:
        rule = native.tolerance_for(type_) if ulps is None else native.within_ulps(ulps)
    elif ulps is None:
        rule = native.within(atol or 0, rtol or 0)
    else:
        raise TypeError("give either ulps, or atol and rtol")
    trust = native.TRUST_MEANT if meant else native.TRUST_AUTO
    return native.tolerance(rule, equal_nan=equal_nan, trust=trust) if equal_nan or meant else rule


def is_reference(want: Any, tolerance: dict[str, Any]) -> bool:
    if not isinstance(want, Ref) or isinstance(want, Tensor):
        return False
    if tolerance:
        raise TypeError(f"a reference knows its own error, and takes no {', '.join(tolerance)}")
    return True


def site_of_caller(depth: int, test: str | None = None) -> Any:
    """Names the dumps. pytest's variable is like "test_a.py::test_b[1] (call)"."""
    frame = sys._getframe(depth + 1)
    running = native.variable("PYTEST_CURRENT_TEST").partition("::")[2].rpartition(" ")[0]
    file, line = frame.f_code.co_filename, frame.f_lineno
    return native.site(file=file, line=line, test=test or running or None)


def compare(got: Any, want: Any, **tolerance: Any) -> Report:
    """As `assert_close`, but gives the report and raises no Failure."""
    result, report = borrow(got), native.report()
    type_ = result.view.layout.type
    if is_reference(want, tolerance):
        native.judge(result.view, want._wanted_as(type_), report)
    else:
        wanted = borrow(want)
        native.compare(result.view, wanted.view, tolerance_for(type_, **tolerance), report)
    return Report(report)


def assert_close(got: Any, want: Any, **tolerance: Any) -> None:
    """Raises a Failure unless `got` is right. The work is done where the arrays lie.

    `want` is a reference, or an array of the same shape and any type. An array is by default held
    to the rounding of a short computation in got's type. These keywords change that:

    atol, rtol  |got - want| <= atol + rtol * |want|; the one that is not given is zero
    ulps        at most this many steps apart
    equal_nan   a NaN matches a NaN
    meant       `want` is saturated, infinite or nearly constant on purpose

    If `got` is a scaled tensor, it must be what a quantiser makes of `want`.
    """
    site = site_of_caller(1)
    for part, wanted in got._wanted_parts(want) if isinstance(got, Scaled) else [(got, want)]:
        _expect(part, wanted, tolerance, site)


def _expect(got: Any, want: Any, tolerance: dict[str, Any], site: Any) -> None:
    result = borrow(got)
    type_ = result.view.layout.type
    if is_reference(want, tolerance):
        message = native.expect_reference(result.view, want._wanted_as(type_), site)
    else:
        wanted = borrow(want)
        message = native.expect(result.view, wanted.view, tolerance_for(type_, **tolerance), site)
    if message is None:
        return
    try:
        report = compare(got, want, **tolerance)
    except ValueError:  # such as shapes that differ, which the message tells of
        report = None
    raise Failure(message, report)
