"""Operands go both ways without a copy, and last as long as Python holds them."""

import gc
import importlib
import weakref
from typing import Any

import ml_dtypes
import numpy
import pytest
import torch

import devbuf

needs_gpu = pytest.mark.skipif(
    devbuf.tensor(0, "u8").device == "cpu", reason="the device is the CPU"
)
PYTORCH_TYPES = """float64 float32 float16 bfloat16 float8_e4m3fn float8_e5m2 float8_e4m3fnuz
    float8_e5m2fnuz int8 int16 int32 int64 uint8 complex64 complex128""".split()
E2M1 = [0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6]


@pytest.mark.parametrize("name", PYTORCH_TYPES)
def test_pytorch_shares_memory_both_ways(name: str) -> None:
    dtype, want = getattr(torch, name), torch.arange(8.0).reshape(2, 4)
    own = devbuf.tensor((2, 4), dtype, devbuf.sequence(), strides=(1, 3))
    for theirs in torch.from_dlpack(own), own.torch():
        assert (theirs.dtype, theirs.stride()) == (dtype, (1, 3)) == (own.dtype, own.strides)
        assert theirs.data_ptr() == own.data_ptr() == devbuf.view(theirs).data_ptr()
        assert torch.equal(theirs.to(torch.complex64 if dtype.is_complex else want.dtype), want)

    theirs = torch.zeros(4, 2).to(dtype).T
    devbuf.fill(theirs, devbuf.sequence())
    assert devbuf.digest(theirs) == devbuf.digest(own)


@pytest.mark.parametrize("transposed", [False, True])
def test_fp4_goes_to_pytorch_in_pairs_and_comes_back_whole(transposed: bool) -> None:
    pairs = torch.tensor([low | low + 1 << 4 for low in range(0, 16, 2)], dtype=torch.uint8)
    pairs, want = pairs.reshape(2, 4), numpy.reshape(E2M1, (2, 8))
    pairs, want = (pairs.T, want.T) if transposed else (pairs, want)
    for own in devbuf.view(pairs, "e2m1"), devbuf.view(pairs.view(torch.float4_e2m1fn_x2)):
        assert own.numpy("f32").tolist() == want.tolist()
        back = torch.from_dlpack(own)
        assert back.dtype == torch.float4_e2m1fn_x2 and back.data_ptr() == pairs.data_ptr()
        assert torch.equal(back.view(torch.uint8), pairs)


@pytest.mark.parametrize(
    "name", "float32 int16 complex64 bfloat16 float8_e4m3fn float8_e5m2fnuz".split()
)
def test_numpy_shares_memory_both_ways(name: str) -> None:
    dtype = numpy.dtype(name)
    theirs = numpy.zeros((2, 8), dtype)[::-1, ::2]
    devbuf.fill(theirs, devbuf.sequence())
    assert theirs.astype("complex64").tolist() == [[0, 1, 2, 3], [4, 5, 6, 7]]
    back = numpy.asarray(devbuf.view(theirs))
    assert back.dtype == dtype and back.strides == theirs.strides
    assert numpy.shares_memory(back, theirs)
    assert devbuf.digest(devbuf.tensor((2, 4), dtype, devbuf.sequence())) == devbuf.digest(back)


def test_numpy_takes_dlpack_and_copies_from_any_device() -> None:
    own = devbuf.tensor(3, "f32", devbuf.sequence(), device="cpu")
    assert numpy.from_dlpack(own).ctypes.data == own.data_ptr()
    assert numpy.asarray(devbuf.tensor(3, "bf16", devbuf.sequence())).tolist() == [0, 1, 2]


def test_fp4_of_ml_dtypes_is_read_and_never_written() -> None:
    theirs = numpy.array(E2M1, ml_dtypes.float4_e2m1fn)
    assert devbuf.view(theirs).numpy("f32").tolist() == E2M1
    assert numpy.asarray(devbuf.view(theirs)).tobytes() == theirs.tobytes()
    with pytest.raises(ValueError, match="cannot be written"):
        devbuf.fill(theirs, devbuf.constant(1))


def test_what_is_read_only_stays_so() -> None:
    theirs = numpy.frombuffer(bytes(16), "float32")
    own = devbuf.view(theirs)
    assert not numpy.asarray(own).flags.writeable
    exporter = type("Exporter", (), {"__dlpack__": lambda _, **given: own.__dlpack__(**given)})
    for target in theirs, own, exporter():
        with pytest.raises(ValueError, match="cannot be written"):
            devbuf.fill(target, devbuf.constant(1))
    with pytest.raises(BufferError):
        own.__dlpack__()


def test_a_producer_from_before_dlpack_1_is_read() -> None:
    theirs = torch.arange(4.0)
    old = type("Old", (), {"__dlpack__": lambda _, stream=None: theirs.__dlpack__()})
    assert devbuf.view(old()).numpy().tolist() == [0, 1, 2, 3]


def test_parameters_and_lazy_conjugates_are_read_as_their_values() -> None:
    x = torch.randn(50, dtype=torch.complex64, requires_grad=True)
    devbuf.assert_close(x.conj(), torch.complex(x.real, -x.imag), atol=0)
    devbuf.assert_close(x.conj().imag, -x.imag, atol=0)


def test_a_type_that_dlpack_lacks_goes_as_another() -> None:
    for name, dtype in ("tf32", torch.float32), ("ue4m3", torch.float8_e4m3fn):
        with devbuf.Case() as case:
            x, y = case.input(4, name, devbuf.sequence()), case.output(4, name)
            y.want(x)
            for _ in case.trials():
                y.take(x.torch().clone())
        assert y.torch().dtype == y.dtype == dtype and y.torch().float().tolist() == [0, 1, 2, 3]
        assert numpy.asarray(y).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("hold", [devbuf.view, devbuf.ref.exp, lambda x: devbuf.view(x).torch()])
def test_borrowed_memory_lasts_as_long_as_its_users_and_no_longer(hold: Any) -> None:
    theirs = numpy.ones(1000)
    alive, user = weakref.ref(theirs), hold(theirs)
    del theirs
    gc.collect()
    assert alive() is not None
    del user
    assert alive() is None


def test_pytorch_cannot_take_memory_away_from_under_a_reference() -> None:
    theirs = torch.ones(1 << 20)
    own = devbuf.view(theirs)
    theirs.set_()
    torch.zeros(1 << 20)
    assert own.numpy().all()

    theirs = torch.randn(1 << 20)
    own, want = devbuf.view(theirs), devbuf.ref.exp(theirs)
    with pytest.raises(ValueError, match="resized"), devbuf.Case() as case:
        case.output(1 << 20, "f32").want(want)
        for _ in case.trials():
            theirs.resize_(1 << 21)
    for use in own.numpy, lambda: devbuf.ref.evaluate(want), lambda: devbuf.compare(theirs, want):
        with pytest.raises(ValueError, match="resized"):
            use()


def test_negative_strides_are_kept_from_pytorch() -> None:
    own = devbuf.tensor(3, "f32", devbuf.sequence(), strides=[-1])
    assert numpy.asarray(own).tolist() == [0, 1, 2]
    with pytest.raises(BufferError, match="negative stride"):
        torch.from_dlpack(own)


def test_own_memory_lasts_as_long_as_a_framework_holds_it() -> None:
    kept = [torch.from_dlpack(devbuf.tensor(1000, "f32", devbuf.constant(i))) for i in range(80)]
    assert [float(x.max()) for x in kept] == list(range(80))


def test_two_references_to_one_array_do_not_end_each_other() -> None:
    x = torch.randn(50)
    first, second = devbuf.ref.exp(x), devbuf.ref.exp(x)
    del first
    devbuf.ref.exp(torch.randn(50))
    devbuf.assert_close(x.exp(), second)


@needs_gpu
def test_work_is_in_order_with_the_current_stream() -> None:
    want = torch.randn(1 << 20)
    got = torch.zeros_like(want)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(50_000_000)
        devbuf.assert_close(got.copy_(want), want)
        torch.cuda._sleep(50_000_000)
        devbuf.fill(got.zero_(), devbuf.constant(2))
        assert float(got.min()) == 2
        with devbuf.Case() as case:
            x, y = case.input(1 << 20, "f32"), case.output(1 << 20, "f32")
            y.want(-x)
            for _ in case.trials():
                torch.cuda._sleep(50_000_000)
                y.take(-torch.from_dlpack(x))


@pytest.mark.parametrize(
    "module, dtype",
    [
        *(pytest.param("cupy", dtype, marks=needs_gpu) for dtype in ("f32", "f16", "bf16")),
        *(("jax.numpy", dtype) for dtype in ("f32", "bf16", "e4m3", "e5m2")),
    ],
)
def test_other_frameworks_run_as_kernels(module: str, dtype: str) -> None:
    pytest.importorskip(module)
    framework = importlib.import_module(module)

    def run(kernel: Any) -> None:
        with devbuf.Case() as case:
            x, y = case.input((64, 64), dtype), case.output((64, 64), dtype)
            y.want(-x)
            for _ in case.trials():
                theirs = framework.from_dlpack(x)
                assert devbuf.view(theirs).data_ptr() == x.data_ptr()
                y.take(kernel(theirs))

    run(framework.negative)
    with pytest.raises(devbuf.Failure):
        run(framework.abs)


@needs_gpu
def test_triton_takes_a_buffer_as_it_is(case: devbuf.Case) -> None:
    pytest.importorskip("triton")
    import triton
    import triton.language as tl

    def negate(x: tl.tensor, y: tl.tensor) -> None:
        tl.store(y + tl.program_id(0), -tl.load(x + tl.program_id(0)))

    x, y = case.input(100, "bf16"), case.output(100, "bf16")
    y.want(-x)
    for _ in case.trials():
        triton.jit(negate)[(100,)](x, y)
