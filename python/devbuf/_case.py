"""Cases and their buffers."""

from __future__ import annotations

import contextlib
import sys
import threading
import typing
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from . import _native as native
from ._checks import is_reference, site_of_caller, tolerance_for
from ._devices import dlpack_place, handle_of, pytorch_name
from ._errors import DeviceLost, Failure, Report
from ._expression import Leaf, Operand, Ref
from ._patterns import Pattern, default_for, poison, unwrap
from ._scaled import Scaled, Scaling, unwrap_scaling
from ._tensor import Tensor, digest_of_view, fill
from ._types import DType, Shape, as_shape, exchanged, layout_of, shape_of, type_of
from ._views import Borrowed, borrow, borrow_to_keep, refuse_if_moved

__tracebackhide__ = True

_opening = threading.Lock()  # a case takes its site from a handle that all threads share
_NO_SITE = native.site()
_POISON = poison()


class _Handle:
    """The library's case. It is closed when the last buffer, tensor and reference of it is gone."""

    address = 0

    def __init__(self, device: int, seed: int, options: Any, site: Any) -> None:
        self.device, self.site, self.close = device, site, native.case_close
        self.lock = threading.Lock()  # one thread at a time may use a case
        self.has_begun = self.has_ended = False
        self.early_loans: weakref.WeakSet[_Loan] | None = None
        self.results: list[Any] = []  # what the kernel has returned in this trial
        with _opening:
            native.set_site(device, site)
            try:
                self.address = native.case_open_with(device, seed, options)
            finally:
                native.set_site(device, _NO_SITE)
        native.case_status(self.address)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Raises the error that the library would keep until the case is closed."""
        with self.lock:
            if self.has_ended:
                raise ValueError("the case has ended")
            result = function(*arguments)
            try:
                native.case_status(self.address)
            except Failure:  # the trials go on to find its cause, and then raise it
                pass
            return result

    def __del__(self) -> None:
        try:
            self.close(self.address)
        except Exception:  # `Case.close` has raised it
            pass


class _Loan:
    """Held by whatever has a buffer's address from before the trials."""

    def __init__(self, case: _Handle, buffer: int) -> None:
        self.case, self.buffer = case, buffer
        if case.early_loans is None:
            case.early_loans = weakref.WeakSet()
        case.early_loans.add(self)


class Buffer(Tensor):
    """A tensor of a case. It moves between trials, so hand it to the framework in each one.

    In a reference it stands for its elements as they were before the kernel.
    """

    def __init__(self, case: Case, buffer: int, shape: tuple[int, ...], type_: int) -> None:
        self._case, self._wanted = case._handle, case._wanted
        self._buffer, self.shape, self._device = buffer, shape, self._case.device
        self._type = self._stored = type_
        self._kept = (self._case,)

    @property
    def _handle(self) -> Any:
        return native.value(self._buffer)

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack_place(self._device)

    def _borrow(self) -> Borrowed:
        owner = self._case if self._case.has_begun else _Loan(self._case, self._buffer)
        return Borrowed(native.view_of(self._buffer), owner, True)

    def want(self, want: Any, **tolerance: Any) -> None:
        """Says what an output or in-out must become: a reference, or an array as in `assert_close`.

        A buffer or a number counts as a reference, unless a tolerance is given.
        """
        if isinstance(want, (int, float, complex)):
            want = Ref(native.number(want))
        if is_reference(want, tolerance) or (isinstance(want, Buffer) and not tolerance):
            self._case.call(native.want, self._buffer, want._wanted_as(self._type))
            self._wanted[self._buffer] = [kept for kept in want._kept if kept is not self._case]
        else:
            wanted, rule = borrow_to_keep(want), tolerance_for(self._type, **tolerance)
            self._case.call(native.want_close, self._buffer, wanted.view, rule)
            self._wanted[self._buffer] = [wanted.owner]

    def want_anything(self) -> None:
        """Only the guards and the padding of this output are checked."""
        self._case.call(native.want_anything, self._buffer)

    def take(self, result: Any) -> None:
        """In a trial, takes what the kernel has returned as this output."""
        source = borrow(result)
        layout = source.view.layout
        if (exchanged(layout.type), shape_of(layout)) != (exchanged(self._type), self.shape):
            name, type_ = native.name(self._buffer), native.type_name(self._type)
            returned = f"{native.type_name(layout.type)} {shape_of(layout)}"
            raise Failure(f'the kernel returned {returned} for "{name}" of {type_} {self.shape}')
        target = native.reinterpret(native.view_of(self._buffer), layout.type)
        self._case.call(native.copy, target, source.view)
        self._case.results.append(result)

    def set_rows(self, rows: Sequence[int]) -> None:
        """Item i of a batch uses only its first rows[i] rows. The rest are padding."""
        if self.shape[:1] != (len(rows),):
            raise ValueError(f"{len(rows)} row counts do not suit the shape {self.shape}")
        self._case.call(native.set_rows, self._buffer, rows)


class ScaledBuffer(Scaled):
    """A scaled tensor whose parts are buffers of a case."""

    values: Buffer
    scales: Buffer
    global_scale: Buffer | None

    def want(self, x: Operand) -> None:
        """Says that an output must become what a quantiser makes of x. Ties may go either way."""
        for part, wanted in self._wanted_parts(x):
            typing.cast(Buffer, part).want(wanted)


def _poison_spare_memory(results: list[Any]) -> None:
    """A framework hands out the same memory again, and an element that the kernel fails to write
    would keep an earlier right answer. So both the memory of the last results and the next block
    of their size go back to it poisoned."""
    blocks = []
    while results:
        result = results.pop()
        framework = type(result).__module__.partition(".")[0]
        if framework in ("torch", "cupy", "numpy"):
            empty_like = sys.modules[framework].empty_like
            blocks.append(empty_like(result))
            del result
            blocks.append(empty_like(blocks[-1]))
    for block in blocks:
        if borrow(block).writable:
            fill(block, _POISON)


class Case:
    """A whole test of one kernel: its buffers, what is wanted of them, and the trials.

        with devbuf.Case(seed=42) as case:
            x = case.input((37, 1000), "bf16", devbuf.normal(0, 1))
            y = case.output((37, 1000), "bf16")
            y.want(devbuf.ref.softmax(x, -1))
            for _ in case.trials():
                softmax(torch.from_dlpack(x), torch.from_dlpack(y))

    `device` is "cpu", "amd:0", "nvidia:0" or "cuda:0"; by default DEVBUF_DEVICE, or the first GPU,
    or the CPU. `trials` is 3, or 4 with a workspace. With `same_bits`, all trials must give the
    same bits. `name` goes into the names of dumps.

    The methods that make buffers take `strides` in elements, and the members of `devbuf_options`
    as keywords: `name`, `alignment`, `misalignment` and `guard_bytes`.
    """

    def __init__(
        self,
        seed: int = 0,
        *,
        device: object = None,
        trials: int | None = None,
        same_bits: bool = False,
        name: str | None = None,
    ) -> None:
        options = native.case_options(trials=trials or 0, same_bits=same_bits)
        self._handle = _Handle(handle_of(device), seed, options, site_of_caller(1, name))
        self._wanted: dict[int, list[object]] = {}  # what judges each buffer, from outside the case
        self._digests: dict[Leaf, str] = {}

    @property
    def device(self) -> str:
        """As PyTorch names it: "cpu" or "cuda:0"."""
        return pytorch_name(self._handle.device)

    @property
    def limits(self) -> str | None:
        """None, or a sentence on what the trials could not vary."""
        limits: str | None = native.case_limits(self._handle.address)
        return limits

    def _add(
        self,
        role: int,
        shape: Shape,
        dtype: DType,
        pattern: Pattern | None,
        options: dict[str, Any],
    ) -> Buffer:
        strides = options.pop("strides", None)
        for name in options:
            if name not in ("name", "alignment", "misalignment", "guard_bytes"):
                raise TypeError(f"a buffer has no option {name!r}")
        shape, type_, case = as_shape(shape), type_of(dtype), self._handle
        data = unwrap(default_for(type_) if pattern is None else pattern)
        layout = layout_of(shape, type_, strides)
        buffer = case.call(
            native.case_buffer, case.address, role, layout, native.options(fill=data, **options)
        )
        return Buffer(self, buffer, shape, type_)

    def _add_copy(self, function: Callable[..., int], data: Any, name: str | None) -> Buffer:
        source, case = borrow(data), self._handle
        buffer = case.call(function, case.address, source.view)
        if name is not None:
            native.set_name(buffer, name)
        return Buffer(self, buffer, shape_of(source.view.layout), source.view.layout.type)

    def _add_scaled(
        self, function: Callable[..., Any], layout: Any, scaling: Scaling
    ) -> ScaledBuffer:
        made = self._handle.call(function, self._handle.address, layout, unwrap_scaling(scaling))
        values, scales, *rest = (
            Buffer(self, native.buffer_of(part), shape_of(part.layout), part.layout.type)
            for part in (made.values, made.scales, getattr(made, "global"))
            if part.layout.type
        )
        return ScaledBuffer(values, scales, scaling, *rest)

    def input(
        self, shape: Shape, dtype: DType, pattern: Pattern | None = None, **options: Any
    ) -> Buffer:
        """A buffer that holds the pattern, and must stay unchanged.

        By default floats are `normal(0, 1)`, and integers of up to 16 bits span their type.
        """
        return self._add(native.INPUT, shape, dtype, pattern, options)

    def output(self, shape: Shape, dtype: DType, **options: Any) -> Buffer:
        """A buffer that starts poisoned, and must become what is wanted."""
        return self._add(native.OUTPUT, shape, dtype, _POISON, options)

    def in_out(
        self, shape: Shape, dtype: DType, pattern: Pattern | None = None, **options: Any
    ) -> Buffer:
        """A buffer that starts each trial with the pattern, and must become what is wanted."""
        return self._add(native.IN_OUT, shape, dtype, pattern, options)

    def workspace(self, shape: Shape, dtype: DType = "u8", **options: Any) -> Buffer:
        """A buffer that starts poisoned, and may end in any state."""
        return self._add(native.WORKSPACE, shape, dtype, _POISON, options)

    def input_from(self, data: Any, name: str | None = None) -> Buffer:
        """An input with a copy of an array, and its strides."""
        return self._add_copy(native.input_from, data, name)

    def in_out_from(self, data: Any, name: str | None = None) -> Buffer:
        """An in-out with a copy of an array, and its strides."""
        return self._add_copy(native.in_out_from, data, name)

    def scaled_input(
        self, shape: Shape, dtype: DType, scaling: Scaling, strides: Sequence[int] | None = None
    ) -> ScaledBuffer:
        """Inputs with values that span their type, and scales that bring them to about 1."""
        layout = layout_of(as_shape(shape), type_of(dtype), strides)
        return self._add_scaled(native.scaled_input, layout, scaling)

    def scaled_output(
        self, shape: Shape, dtype: DType, scaling: Scaling, strides: Sequence[int] | None = None
    ) -> ScaledBuffer:
        """The outputs of a quantiser. A global scale that is "given" is an input."""
        layout = layout_of(as_shape(shape), type_of(dtype), strides)
        return self._add_scaled(native.scaled_output, layout, scaling)

    def _refuse_if_changed(self, owner: Any) -> None:
        """The library watches only its own buffers, and reads other arrays after the kernel."""
        refuse_if_moved(owner)
        is_input = isinstance(owner, Leaf) and owner.is_input
        if not is_input or isinstance(owner.owner, (_Handle, _Loan)):
            return
        now = digest_of_view(owner.view)
        if self._digests.setdefault(owner, now) != now:
            raise Failure(
                f"an array of shape {shape_of(owner.view.layout)} that the reference reads has "
                "changed in a trial; if the kernel may write it, use case.in_out_from"
            )

    def _judge(self, function: Callable[[int], Any]) -> Any:
        """Calls a function that may read what is wanted. It needs the lock."""
        for buffer, owners in self._wanted.items():
            try:
                for owner in owners:
                    self._refuse_if_changed(owner)
            except DeviceLost:  # the case says more of it
                break
            except (ValueError, Failure):
                native.want(buffer, native.ref())  # after an error the case reads nothing more
                raise
        return function(self._handle.address)

    def trials(self) -> Iterator[int]:
        """Launch the kernel once for each item. The loop ends in a Failure unless all pass."""
        case = self._handle
        with case.lock:
            if case.has_begun or case.has_ended:
                raise ValueError("a case runs its trials once")
            case.has_begun = True
            for loan in case.early_loans or ():
                native.keep_in_place(loan.buffer)
        try:
            for count in range(sys.maxsize):
                with case.lock:
                    if not self._judge(native.next_trial):
                        break
                if case.results:
                    _poison_spare_memory(case.results)
                yield count
        except BaseException:
            # A loop that is left early is judged now, while what is wanted is sure to be there.
            with case.lock, contextlib.suppress(Exception):
                case.results.clear()
                self._judge(native.case_finish)
            raise
        self.close()

    def close(self) -> None:
        """Ends the case, and raises unless it has passed. Its buffers may still be read."""
        case = self._handle
        with case.lock:
            if case.has_ended:
                return
            case.has_ended = True
            try:
                self._judge(native.case_finish)
            except (Failure, DeviceLost) as error:
                report = native.case_report(case.address)
                raise Failure(str(error), report and Report(report)) from None
            finally:
                case.results.clear()
                self._wanted.clear()
                self._digests.clear()

    def __enter__(self) -> Case:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            self.close()
        except Exception as error:
            # A framework's word of a fault says less than the case's, which names the trial.
            is_fault = isinstance(error.__context__, DeviceLost)
            if kind is None or (is_fault and issubclass(kind, Exception)):
                raise
