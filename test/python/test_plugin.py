"""The plugin, in runs of pytest of their own."""

import os

import pytest

import devbuf

TESTS = """
import os
import numpy, pytest, devbuf

@pytest.mark.parametrize("factor", [2, 3])
def test_doubling(case, factor):
    x, y = case.input(100, "f32"), case.output(100, "f32")
    y.want(2 * x)
    for trial in case.trials():
        y.take(numpy.asarray(x) * numpy.float32(factor))
    print("\\nran", trial + 1, "trials on", devbuf.digest(x))

def test_forgets_its_trials(case):
    case.output(100, "f32").want(0)

def test_asks_too_late(request):
    request.getfixturevalue("case")

def test_is_too_large(case):
    case.output(1 << 50, "f32")
"""


def run(pytester: pytest.Pytester, *arguments: str) -> pytest.RunResult:
    pytester.makepyfile(test_kernels=TESTS)
    return pytester.runpytest_subprocess("--devbuf-device=cpu", "-rP", *arguments)


def test_a_failure_shows_the_report_and_none_of_devbufs_frames(pytester: pytest.Pytester) -> None:
    result = run(pytester)
    result.assert_outcomes(passed=1, failed=3, skipped=1)
    result.stdout.fnmatch_lines(["E * 100 of 100 values mismatch*", "E *ran no trial*"])
    result.stdout.no_fnmatch_line("*_case.py*")


def test_the_options_reach_the_workers_of_xdist(pytester: pytest.Pytester) -> None:
    result = run(pytester, "-n2", "--devbuf-seed=7", "--devbuf-trials=5", "--devbuf-dump-dir=dumps")
    result.assert_outcomes(passed=1, failed=3, skipped=1)
    result.stdout.fnmatch_lines(["E *DEVBUF_SEED=7*", "ran 5 trials*"])
    assert any("test_doubling%5B3%5D-output_1" in name for name in os.listdir("dumps"))


def test_a_test_gets_the_same_data_until_the_seed_changes(pytester: pytest.Pytester) -> None:
    def data(*arguments: str) -> str:
        lines = run(pytester, "-k", "doubling and 2", *arguments).outlines
        return next(line for line in lines if line.startswith("ran 3 trials"))

    assert data() == data() != data("--devbuf-seed=1")


STRAY_LOAD = """
import torch, triton, triton.language as tl

@triton.jit
def copy_and_read_on(x, y):
    at = tl.program_id(0)
    tl.store(y + at, tl.load(x + at))
    tl.load(x + at + 1, volatile=True)

def test_copy(case):
    x, y = case.input(64, "f32"), case.output(64, "f32")
    y.want(x)
    for _ in case.trials():
        copy_and_read_on[(64,)](x, y)
        torch.cuda.synchronize()
"""


def test_a_fault_that_pytorch_reports_first_still_names_its_trial(
    pytester: pytest.Pytester,
) -> None:
    if devbuf.Case().device == "cpu":
        pytest.skip("the device is the CPU")
    pytest.importorskip("triton")
    pytester.makepyfile(test_kernels=STRAY_LOAD)
    result = pytester.runpytest_subprocess()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["E *Failure: trial 3 of 3*", "*ends against unmapped memory*"])
