"""The `case` fixture, and options that set devbuf's environment variables."""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterator

import pytest

from . import _native as native
from ._case import Case
from ._errors import OutOfMemory

__tracebackhide__ = True

_OPTIONS = {
    "device": "cpu, amd:N or nvidia:N; several, with commas, are dealt out to xdist's workers",
    "seed": "a number that gives all tests other data",
    "trials": "how many trials each case runs",
    "dump-dir": "a directory for the operands of failures",
}


def _variable(option: str) -> str:
    return "DEVBUF_" + option.upper().replace("-", "_")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("devbuf")
    for option, meaning in _OPTIONS.items():
        group.addoption(f"--devbuf-{option}", help=f"{meaning} (sets {_variable(option)})")


def pytest_configure(config: pytest.Config) -> None:
    environment = pytest.MonkeyPatch()
    config.add_cleanup(environment.undo)
    worker = int(getattr(config, "workerinput", {}).get("workerid", "0").removeprefix("gw"))
    for option in _OPTIONS:
        value = config.getoption(f"--devbuf-{option}")
        if value is None:
            continue
        if option == "device":
            choices = value.split(",")
            value = choices[worker % len(choices)]
        if option == "dump-dir":  # a test may change the working directory
            value = os.path.abspath(value)
        environment.setenv(_variable(option), value)


def pytest_report_header() -> str:
    names = [name for name in map(_variable, _OPTIONS) if name in os.environ]
    return ", ".join([f"devbuf {native.version()}", *(f"{n}={os.environ[n]}" for n in names)])


@pytest.fixture
def case(request: pytest.FixtureRequest) -> Iterator[Case]:
    """A `devbuf.Case` whose seed comes from the test's name. It is judged when the test ends."""
    if os.environ.get("PYTEST_CURRENT_TEST", "").endswith("(call)"):
        raise ValueError("`case` must be a parameter of the test or of a fixture, to be judged")
    test = request.node
    made, run = Case(zlib.crc32(test.name.encode()), name=test.name), test.runtest

    # A failure in the fixture's teardown would count as an error, after a pass. A hook could close
    # the case too, but not in a pytest as old as Debian 12's.
    def run_and_close() -> None:
        try:
            with made:
                run()
        except OutOfMemory as error:
            pytest.skip(str(error))

    test.runtest = run_and_close
    yield made
    del test.runtest
