"""One launch or loop: its options, its way to the bodies, and what they raise."""

import contextlib
from collections.abc import Callable
from typing import Any

from keel._bodies import check_python_body, data_pointer, native_pointer
from keel._gates import Gate, is_exiting
from keel._inheritance import Inheritance
from keel._native import Error, Relay, Status, c_text, ffi, lib
from keel._scopes import as_postponed_body, in_scope
from keel._threads import uses_greenlets
from keel.pool import Pool

# Its rank, its function and its arguments.
_Body = tuple[int, Callable[..., object], tuple[object, ...]]


class Call(Relay):
    """Give it the body with `set_body`, and then `make` the call with `options` and `data`."""

    def __init__(
        self,
        pool: Pool | None,
        label: str | None,
        max_threads: int,
        schedule: int = 0,
        grain: int = 0,
    ) -> None:
        super().__init__()
        self._current_pool = contextlib.nullcontext if pool is None else pool.as_current
        # Held here, so that closing the pool meanwhile frees it only afterwards.
        self._pool = ffi.NULL if pool is None else pool._pointer
        fields = [ffi.sizeof("keel_parallel_options"), self._pool, max_threads, schedule, grain]
        self._label = ffi.NULL if label is None else ffi.new("char[]", c_text(label, "label"))
        self.options = ffi.new("keel_parallel_options *", [*fields, self._label])
        if is_exiting() and max_threads >= 0:
            self.options.max_threads = 1
        self._gate = Gate()
        self.data = self._gate.pointer
        # What the gate points to.
        self._alive: list[object] = []
        # If Python bodies cannot run inside the call, it only lists them, and they run after it.
        self._postponed: list[_Body] | None = None

    @property
    def is_serial(self) -> bool:
        return self._postponed is not None

    def set_body(
        self, ctype: str, body: object, data: object, trampoline: Callable[..., int]
    ) -> None:
        """A Python body is reached through `trampoline`, which returns `run(...)`."""
        if (native := native_pointer(body)) is not None:
            self._alive.append(pointer := data_pointer(data))
            self.data.body, self.data.data = _non_null(native, "body"), pointer
            return
        check_python_body(body, data)
        if uses_greenlets() or is_exiting():
            self._postponed = []
        inheritance = Inheritance(self._gate)
        self.data.body = self.callback(ctype, lambda *args: inheritance.run(trampoline, *args))

    def set_combiner(self, combine: object) -> None:
        """Python values are combined after the call, so C then has nothing to do."""
        if (native := native_pointer(combine)) is not None:
            self.data.combine = _non_null(native, "combine")
        else:
            check_python_body(combine, None)
            self.data.combine = self.callback("keel_reduce_combiner", lambda *_: 0)

    def callback(self, ctype: str, function: Callable[..., int]) -> Any:
        self._alive.append(callback := super().callback(ctype, function))
        return callback

    def run(self, body: Callable[..., object], *args: object, rank: int = 0) -> int:
        if self._postponed is None:
            return super().run(body, *args, rank=rank)
        self._postponed.append((rank, body, args))
        return 0

    def make(self, function: Callable[..., int], *args: object, goes_on: bool = False) -> None:
        """Calls `function(*args)`, and raises what failed. A launch `goes_on` after a failure."""
        try:
            in_scope(self._make, function, args)
            if self._postponed:
                self._run_postponed(self._postponed, goes_on)
        finally:
            # The callbacks refer to this.
            self._alive.clear()

    def _make(self, function: Callable[..., int], args: tuple[object, ...]) -> None:
        status = self._gate.call(function, args, self._interrupt)
        if status and self.data.is_stopped and not self._raised:
            raise Error(Status.STATE, "the launch that this one is nested in was interrupted")
        self.check(status)

    def _run_postponed(self, bodies: list[_Body], goes_on: bool) -> None:
        with self._current_pool():
            for rank, body, args in sorted(bodies, key=lambda it: it[0]):
                failed = super().run(as_postponed_body, body, *args, rank=rank)
                if failed and (self.data.is_stopped or not goes_on):
                    break
        self.check(lib.KEEL_OK)

    def _interrupt(self, error: BaseException) -> None:
        self._gate.stop()
        self._keep(error, 0)

    def _keep(self, error: BaseException, rank: float) -> int:
        if not isinstance(error, Exception):
            self._gate.stop()
        return super()._keep(error, rank)


def _non_null(function: object, what: str) -> Any:
    if not (pointer := ffi.cast("void *", function)):
        raise Error(Status.ARGUMENT, f"{what} is NULL")
    return pointer
