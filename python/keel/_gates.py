"""The open launches and loops, which an interrupt or the interpreter's exit can stop.

Every body passes through a gate in C, which native/keel_gate.c describes.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

from keel import _files
from keel._native import ffi
from keel._threads import is_main_interpreter, is_main_thread, real, uses_greenlets

_OnSignal = Callable[[BaseException], None]

gate_functions: Any = ffi.dlopen(_files.library("libkeel_gate.so"))


class _Thread(real._local):  # type: ignore[misc, name-defined]
    # The gate of the Python body that the thread is in.
    inside: "Gate | None" = None


_thread = _Thread()
_open: set["Gate"] = set()
# For each of the main thread's calls that polls for signals, innermost last.
_on_signal: list[_OnSignal] = []
_exiting_thread: int | None = None


class Gate:
    """Lets the bodies of one launch or loop start, until it is stopped."""

    def __init__(self) -> None:
        self.pointer = ffi.new("gate *")
        self._outer = _thread.inside

    def call(
        self, function: Callable[..., int], args: tuple[object, ...], on_signal: _OnSignal
    ) -> int:
        """Makes the call that runs the bodies. `on_signal` gets what a signal handler raises."""
        depth = len(_on_signal) if _takes_signals() else None
        try:
            _open.add(self)
            _freeze_if_exiting()
            if (outer := self._outer) is not None:
                # The main thread may help with this call while it waits for the outer one.
                self.pointer.poll, self.pointer.poller = outer.pointer.poll, outer.pointer.poller
                if outer.pointer.is_stopped:
                    self.pointer.is_stopped = True
            if depth is not None:
                self.pointer.poll, self.pointer.poller = _poll_function(), real.get_ident()
                _on_signal.append(on_signal)
            status = function(*args)
            _freeze_if_exiting()
            return status
        finally:
            if depth is not None:
                del _on_signal[depth:]
            _open.discard(self)

    def stop(self) -> None:
        """Lets no further body start, here or in a call that one of the bodies has made."""
        self.pointer.is_stopped = True
        for gate in _open.copy():
            if gate._outer is self:
                gate.stop()


def call_inside(gate: Gate | None, function: Callable[..., int], *args: object) -> int:
    """Calls a body of `gate`, or with None a job, which no launch owns."""
    outer = _thread.inside
    try:
        _thread.inside = gate
        return function(*args)
    finally:
        _thread.inside = outer


def is_exiting() -> bool:
    """Whether other threads can no longer run Python code."""
    return _exiting_thread is not None


def stop_for_exit() -> None:
    """Stops the calls of daemon threads, since a worker that enters a dead interpreter crashes."""
    global _exiting_thread
    _exiting_thread = real.get_ident()
    for gate in _open.copy():
        gate.pointer.is_stopped = True


def _freeze_if_exiting() -> None:
    """Ends a daemon thread's run as Python is about to, and with as little noise."""
    if _exiting_thread not in (None, real.get_ident()):
        lock = real.allocate_lock()
        while True:
            lock.acquire()


def _takes_signals() -> bool:
    return is_main_thread() and is_main_interpreter and not uses_greenlets()


@functools.cache
def _poll_function() -> Any:
    def pass_on(_: object, error: BaseException, __: object) -> None:
        _on_signal[-1](error)

    # Native bodies must still run in a process that is denied executable memory.
    with contextlib.suppress(MemoryError):
        # Python runs the pending signal handlers as it enters any function.
        return ffi.callback("void(void)", lambda: None, onerror=pass_on)
    return ffi.NULL
