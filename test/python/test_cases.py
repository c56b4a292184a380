"""Cases: each wrong kernel beside its right twin."""

import gc
import os
import pickle
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy
import pytest
import torch

import devbuf
from devbuf import ref

Kernel = Callable[[torch.Tensor, torch.Tensor], object]


def softmax_case(kernel: Kernel, dtype: str = "bf16", **options: Any) -> int:
    launches = 0
    with devbuf.Case(seed=42, **options) as case:
        x = case.input((37, 100), dtype, devbuf.normal(0, 1), strides=(128, 1), name="x")
        y = case.output((37, 100), dtype, strides=(128, 1), name="y")
        y.want(ref.softmax(x, -1))
        for _ in case.trials():
            kernel(torch.from_dlpack(x), torch.from_dlpack(y))
            launches += 1
    return launches


def softmax(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return y.copy_(x.float().softmax(-1))


def with_padding(x: torch.Tensor) -> torch.Tensor:
    """DLPack's tensor ends at its last element, so the last row has none."""
    return x.as_strided((36, 101), (128, 1))


def reads_padding(x: torch.Tensor, y: torch.Tensor) -> None:
    softmax(x, y)
    y[:36] = with_padding(x).float().nan_to_num(-1e30).softmax(-1)[:, :100]


def writes_padding(x: torch.Tensor, y: torch.Tensor) -> None:
    softmax(x, y)
    with_padding(y)[3, 100] = 0


@pytest.mark.parametrize("dtype", ["f32", "f16", "bf16"])
def test_a_right_kernel_passes_three_trials(dtype: str) -> None:
    assert softmax_case(softmax, dtype) == 3
    assert softmax_case(softmax, dtype, trials=5) == 5


@pytest.mark.parametrize(
    "kernel, words",
    [
        (lambda x, y: y.copy_(x.float().softmax(-1) * 1.002), "too large"),
        (lambda x, y: softmax(x[:36], y[:36]), "never written"),
        (lambda x, y: (softmax(x, y), x[2, 3].zero_()), '"x"'),
        (reads_padding, 'padding and guards of "x"'),
        (writes_padding, "padding"),
    ],
)
def test_a_wrong_kernel_fails_and_is_explained(kernel: Kernel, words: str) -> None:
    with pytest.raises(AssertionError, match=words):
        softmax_case(kernel)


def test_a_failure_holds_its_report_and_a_picture(monkeypatch: pytest.MonkeyPatch) -> None:
    with pytest.raises(devbuf.Failure) as caught:
        softmax_case(lambda x, y: (softmax(x, y), y[5, 7].fill_(1)))
    report = caught.value.report
    assert report is not None and report.verdict == "fail" and report.mismatches == 1
    assert report.worst.at[:2] == (5, 7) and "(5, 7)" in str(report)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)

    shown: list[Any] = []
    display = type("Display", (), {"display_png": shown.append})
    monkeypatch.setitem(sys.modules, "IPython.display", display)
    assert "(5, 7)" in caught.value._render_traceback_()[0]
    assert shown[0]._repr_png_().startswith(b"\x89PNG")


def returning_case(kernel: Callable[[torch.Tensor], Any]) -> None:
    with devbuf.Case() as case:
        x, y = case.input((64, 64), "f32"), case.output((64, 64), "f32")
        y.want(x * 2)
        for _ in case.trials():
            y.take(kernel(x.torch()))


def test_a_kernel_may_return_its_result() -> None:
    returning_case(lambda x: x + x)
    returning_case(lambda x: (x + x).T.contiguous().T)
    for wrong in (lambda x: (x + x).double()), (lambda x: (x + x)[:1]), (lambda x: x):
        with pytest.raises(devbuf.Failure):
            returning_case(wrong)


def test_memory_that_a_framework_reuses_cannot_hide_an_unwritten_element() -> None:
    launches: list[int] = []

    def skips_an_element_but_at_first(x: torch.Tensor) -> Any:
        y = torch.empty_like(x) if x.is_cuda else numpy.empty(x.shape, "float32")
        first = 1 if launches else 0
        launches.append(first)
        torch.mul(x.view(-1)[: 4096 - first], 2, out=torch.as_tensor(y).view(-1)[: 4096 - first])
        return y

    with pytest.raises(devbuf.Failure):
        returning_case(skips_an_element_but_at_first)


def test_buffers_move_unless_a_tensor_from_before_the_trials_is_held() -> None:
    with devbuf.Case() as case:
        x, y = case.input(100, "f32"), case.output(100, "f32")
        held, addresses = torch.from_dlpack(x), set()
        torch.from_dlpack(y)
        for _ in case.trials():
            y.want(-x)
            torch.neg(held, out=y.torch())
            addresses.add((x.data_ptr(), y.data_ptr()))
    assert [len(set(each)) for each in zip(*addresses)] == [1, 3]
    assert "did not move" in str(case.limits)


@pytest.mark.parametrize("write", ["own data", "framework", "devbuf"])
def test_an_input_may_hold_your_data(write: str) -> None:
    data = torch.randn(9, 20).T
    with devbuf.Case() as case:
        x = case.input_from(data) if write == "own data" else case.input((20, 9), "f32")
        if write == "framework":
            torch.from_dlpack(x).copy_(data)
        if write == "devbuf":
            devbuf.copy(x, data)
        y = case.output((20, 9), "f32")
        y.want(data.exp())
        for _ in case.trials():
            y.take(x.torch().exp())


def test_an_array_that_the_reference_reads_must_not_change() -> None:
    def run(kernel: Kernel) -> None:
        weight = torch.randn(100)
        with devbuf.Case() as case:
            x, y = case.input(100, "f32"), case.output(100, "f32")
            y.want(x + weight)
            for _ in case.trials():
                y.take(kernel(x.torch(), weight))

    run(lambda x, weight: x + weight)
    with pytest.raises(devbuf.Failure, match="has changed in a trial"):
        run(lambda x, weight: x + weight.zero_())


def test_narrow_integers_span_their_type_by_default() -> None:
    def run(kernel: Kernel) -> None:
        with devbuf.Case() as case:
            a, b = case.input((17, 100), "s8"), case.input((100, 19), "u8")
            c = case.output((17, 19), "s32")
            c.want(torch._int_mm(a, b))
            for _ in case.trials():
                c.take(kernel(a.torch().double(), b.torch().double()))

    run(lambda a, b: (a @ b).int())
    with pytest.raises(devbuf.Failure):
        run(lambda a, b: (a @ b).int().short().int())
    assert set(devbuf.Case().input(100, "bool").numpy()) == {False, True}
    with pytest.raises(ValueError, match="give a pattern"):
        devbuf.Case().input(4, "s64")


def test_an_in_out_starts_afresh_and_a_workspace_poisoned() -> None:
    def run(clears: bool) -> None:
        with devbuf.Case() as case:
            x, scratch = case.in_out(100, "f32"), case.workspace(100, "f32")
            x.want(x * 3)
            for _ in case.trials():
                twice = scratch.torch().zero_() if clears else scratch.torch()
                x.torch().add_(twice.add_(x.torch(), alpha=2))

    run(clears=True)
    with pytest.raises(devbuf.Failure, match="workspace 1"):
        run(clears=False)


def test_same_bits_can_be_demanded() -> None:
    def run(same_bits: bool) -> None:
        with devbuf.Case(same_bits=same_bits) as case:
            x, y = case.input(100, "f32"), case.output(100, "f32")
            y.want(x, atol=1e-3)
            for trial in case.trials():
                y.take(x.torch() + 1e-5 * trial)

    run(same_bits=False)
    with pytest.raises(devbuf.Failure, match="other bits"):
        run(same_bits=True)


def test_unused_rows_are_padding() -> None:
    def run(rows_written: int) -> None:
        with devbuf.Case() as case:
            x, y = case.input((2, 4, 8), "f32"), case.output((2, 4, 8), "f32")
            y.set_rows([4, 2])
            y.want(x)
            for _ in case.trials():
                y.torch()[0], y.torch()[1, :rows_written] = (
                    x.torch()[0],
                    x.torch()[1, :rows_written],
                )

    run(2)
    with pytest.raises(devbuf.Failure, match="padding"):
        run(3)


def test_top_k_is_verified_by_its_own_answer() -> None:
    def run(largest: bool) -> None:
        with devbuf.Case() as case:
            x, y = case.input((5, 50), "bf16"), case.output((5, 4), "s64")
            y.want(ref.top_indices(x, -1, ref.result_of(y)))
            for _ in case.trials():
                y.take(x.torch().topk(4, largest=largest).indices)

    run(largest=True)
    with pytest.raises(devbuf.Failure):
        run(largest=False)


def test_tensors_outlive_their_case() -> None:
    def keep(seed: int) -> torch.Tensor:
        with devbuf.Case(seed) as case:
            x, y = case.input(1000, "f32"), case.output(1000, "f32")
            y.want(x)
            for _ in case.trials():
                kept = y.torch().copy_(x.torch())
        return kept

    first = keep(1)
    digest = devbuf.digest(first)
    gc.collect()
    assert digest not in [devbuf.digest(keep(seed)) for seed in (2, 3, 4)]
    assert (
        devbuf.digest(first)
        == digest
        == devbuf.digest(devbuf.tensor(1000, "f32", devbuf.normal(), seed=1))
    )


def test_a_case_is_freed_with_its_last_tensor_and_needs_no_collector() -> None:
    gc.collect()
    gc.disable()
    try:
        softmax_case(softmax)
        returning_case(lambda x: x + x)
        assert not [o for o in gc.get_objects() if type(o).__name__ in ("_Handle", "Buffer")]
    finally:
        gc.enable()


def test_a_failure_is_dumped_under_the_name_of_its_test(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("DEVBUF_DUMP_DIR", str(tmp_path))
    with pytest.raises(devbuf.Failure, match="dumped to"):
        softmax_case(lambda x, y: y.copy_(x))
    output, operands = sorted(os.listdir(tmp_path))
    assert output.startswith("test_cases.py-") and "under_the_name_of_its_test-y" in output
    assert devbuf.tensor_names(tmp_path / operands) == ["x"]


# ---- Misuse ----


def test_a_case_that_proves_nothing_does_not_pass() -> None:
    with pytest.raises(ValueError, match="no trial"), devbuf.Case() as case:
        case.output(4, "f32").want(1)
    with pytest.raises(ValueError, match="nothing was said"), devbuf.Case() as case:
        y = case.output(4, "f32")
        for _ in case.trials():
            y.torch().zero_()
    with pytest.raises(ValueError, match="after 1 of 3 trials"), devbuf.Case() as case:
        y = case.output(4, "f32")
        y.want(1)
        for _ in case.trials():
            y.torch().fill_(1)
            break


def test_the_kernels_own_exception_comes_through() -> None:
    with pytest.raises(ZeroDivisionError):
        softmax_case(lambda x, y: 1 // 0)


def test_a_reference_is_refused_as_a_result() -> None:
    with pytest.raises(TypeError, match="from_dlpack"), devbuf.Case() as case:
        x, y = case.input(4, "f32"), case.output(4, "f32")
        y.want(x.exp())
        for _ in case.trials():
            y.take(torch.exp(x))


def test_an_ended_case_refuses_more() -> None:
    case = devbuf.Case()
    y = case.output(4, "f32")
    y.want(1)
    for _ in case.trials():
        y.take(torch.ones(4))
    for call in lambda: case.input(4, "f32"), lambda: y.want(2), lambda: next(case.trials()):
        with pytest.raises(ValueError):
            call()


def test_threads_may_run_cases_side_by_side() -> None:
    counts: list[int] = []
    threads = [
        threading.Thread(target=lambda: counts.extend(softmax_case(softmax) for _ in range(5)))
        for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert counts == [3] * 20
