"""The `case` fixture, and options that set devbuf's environment variables."""

import os
import zlib
from collections.abc import Generator, Iterator

import pytest

from . import _native as native
from ._case import Case
from ._errors import OutOfMemory

__tracebackhide__ = True

_CASE = pytest.StashKey[Case]()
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
    node = request.node
    node.stash[_CASE] = Case(zlib.crc32(node.name.encode()), name=node.name)
    yield node.stash[_CASE]
    del node.stash[_CASE]


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> Generator[None, object, object]:
    """Closes the case in the test itself. In the fixture, a failure would count as an error."""
    if _CASE not in pyfuncitem.stash:
        return (yield)
    try:
        with pyfuncitem.stash[_CASE]:
            return (yield)
    except OutOfMemory as error:
        pytest.skip(str(error))
