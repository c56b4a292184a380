"""Reports, and the exceptions that stand for the library's statuses."""

import sys
from typing import Any

from . import _native as native


class Report:
    """What a comparison found. It is true for a pass, and shows as a picture in a notebook.

    The members of `devbuf_report` are its attributes: `mismatches`, `max_abs_error` and so on.
    """

    def __init__(self, report: Any) -> None:
        self._report = report

    @property
    def verdict(self) -> str:
        """One of "pass", "fail" and "inconclusive"."""
        return str(native.verdict_name(self._report.verdict))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._report, name)

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def __repr__(self) -> str:
        text = bytearray(native.REPORT_TEXT)
        length = native.report_text(self._report, text, len(text))
        return text[:length].decode().rstrip()

    def _repr_png_(self) -> bytes | None:
        return native.picture(self._report) if self.mismatches else None


class Failure(AssertionError):
    """A kernel did not pass. `report` is that of its first wrong output, if one was wrong."""

    def __init__(self, message: str, report: Report | None = None) -> None:
        super().__init__(message)
        self.report = report

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args

    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in place of a traceback."""
        if self.report is not None and self.report.mismatches:
            sys.modules["IPython.display"].display_png(self.report)
        return [f"{type(self).__name__}: {self}"]


class OutOfMemory(MemoryError):
    """The device has no room."""


class DeviceLost(RuntimeError):
    """A kernel has faulted, and this process can no longer use the GPU."""


native.exceptions.update(
    {
        native.INVALID: ValueError,
        native.UNSUPPORTED: NotImplementedError,
        native.OUT_OF_MEMORY: OutOfMemory,
        native.DEVICE_LOST: DeviceLost,
        native.IO: OSError,
        native.DAMAGED: Failure,
        native.FAILED: Failure,
    }
)
