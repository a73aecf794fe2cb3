"""The process's unfinished jobs: how C reaches them, and what an exit or a fork does to them.

C knows a job by its key. A thread that enters a finalising interpreter is ended on the spot, which
aborts the process, so the interpreter waits until `_jobs` is empty. Deleting the key is therefore
the last thing that a callback does: no other thread can take the GIL before it has returned.

Nothing here takes a lock, since a finaliser, a signal handler or a fork can come at any point.
"""

import abc
import atexit
import enum
import itertools
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, NoReturn

from keel._gates import stop_for_exit
from keel._inheritance import Inheritance
from keel._native import Error, Status, check, ffi, lib
from keel._scopes import in_scope
from keel._threads import is_main_thread, real


class _Phase(enum.IntEnum):
    RUNNING = enum.auto()
    # The main thread has ended, and other threads may go on.
    ENDING = enum.auto()
    # Only jobs may add jobs.
    CLOSING = enum.auto()
    CLOSED = enum.auto()


class _Exiting(Error, RuntimeError):
    """Also a `RuntimeError`, which is what users of an executor expect."""


class _Thread(real._local):  # type: ignore[misc, name-defined]
    # The jobs that the thread is in, innermost last.
    running: tuple["Job", ...] = ()


_phase = _Phase.RUNNING
_keys = itertools.count(1)
_jobs: dict[int, "Job"] = {}
_parents_jobs: list["Job"] = []
_thread = _Thread()
_callbacks: dict[str, Any] = {}


class Job(abc.ABC):
    """A job that runs with its maker's signal mask, in a copy of its maker's context."""

    def __init__(self) -> None:
        self.key = next(_keys)
        self._inheritance: Any = Inheritance()
        # It stems from a thread that outlived the main one, and that may never stop adding jobs.
        self.is_late: bool = _phase > _Phase.RUNNING and (
            _thread.running[-1].is_late if _thread.running else True
        )

    @abc.abstractmethod
    def call(self) -> int:
        """Does the work, and returns the code for C."""

    @abc.abstractmethod
    def fail(self, error: BaseException) -> int:
        """Passes on an exception, and returns the code for C."""

    @abc.abstractmethod
    def lose(self) -> None:
        """Called in a forked child, where the job will never end."""

    def rescue(self) -> None:  # noqa: B027
        """Called at exit, to run the job if no worker ever will."""

    def enlist(self) -> None:
        """Counts the job as unfinished, just before it is queued."""
        _jobs[self.key] = self

    def release(self) -> None:
        """Drops all that the job refers to, run or not. An interrupt can have it called twice."""
        self._inheritance = None

    def queue(self, function: Callable[..., int], *args: object) -> None:
        """Hands the job to C by calling `function(*args)`, or releases it."""
        statuses: list[int] = []

        def hand_over() -> None:
            # No interrupt can come between this call and the record of its result.
            statuses.extend(itertools.starmap(function, [args]))
            check(statuses[0])

        try:
            self.enlist()
            if _phase >= _Phase.CLOSING and (
                _phase is _Phase.CLOSED or not lib.keel_parallel_in_task()
            ):
                raise _Exiting(
                    Status.STATE, "no job can be added, since the interpreter is exiting"
                )
            in_scope(hand_over)
        finally:
            if statuses != [lib.KEEL_OK]:
                _jobs.pop(self.key, None)
                self.release()

    def run(self) -> int:
        outer = _thread.running
        try:
            _thread.running = (*outer, self)
            code = int(self._inheritance.run(self.call))
            self.end_if_forked()
            return code
        finally:
            _thread.running = outer

    def end_if_forked(self, error: BaseException | None = None) -> None:
        """Ends a child that was forked in this job, if its thread has no program to return to."""
        if self.key in _jobs:
            return
        frame = sys._getframe()
        while frame.f_back is not None:
            frame = frame.f_back
        if frame.f_globals.get("__package__") == __package__:
            _finish_for_good()
            if isinstance(error, Exception):
                sys.excepthook(type(error), error, error.__traceback__)
            _exit(error, 0 if error is None else 1)


def running_jobs() -> tuple[Job, ...]:
    """The jobs that the calling thread is in."""
    return tuple(_thread.running)


def check_stack(frames: int = 50) -> None:
    """Raises `RecursionError` unless a job that a wait runs here has room to report its outcome."""
    if frames:
        check_stack(frames - 1)


def callback(ctype: str) -> Any:
    """The C function of that type for all jobs. It takes a job's key as its data."""
    # Not made on import, since a process may be denied the executable memory.
    if ctype not in _callbacks:
        # Of two that are made at once, only the one that is kept may reach C.
        _callbacks.setdefault(ctype, _new_callback(ctype))
    return _callbacks[ctype]


def _new_callback(ctype: str) -> Any:
    function, releases, failure = {
        "keel_group_function": (_run_in_group, False, Status.CALLBACK),
        "keel_job_function": (_run_and_release, True, Status.CALLBACK),
        "keel_release": (_release, True, None),
    }[ctype]

    # The main thread can be interrupted anywhere in a callback, even before its first line.
    def recover(_: object, error: BaseException, traceback: Any) -> int | None:
        key = int(ffi.cast("uintptr_t", traceback.tb_frame.f_locals["data"]))
        if key not in _jobs:
            return failure  # It is the parent's, in a child that was forked inside it.
        try:
            code = _jobs[key].fail(error)
            if releases:
                _jobs[key].release()
        finally:
            # No call, since the stack may be full.
            if releases:
                del _jobs[key]
        return None if failure is None else code

    return ffi.callback(ctype, function, failure, recover)


def _run_in_group(_: object, data: Any) -> int:
    return _jobs[int(ffi.cast("uintptr_t", data))].run()


def _release(data: Any) -> None:
    key = int(ffi.cast("uintptr_t", data))
    _jobs[key].release()
    del _jobs[key]


def _run_and_release(data: Any) -> int:
    key = int(ffi.cast("uintptr_t", data))
    _jobs[key].run()
    _jobs[key].release()
    del _jobs[key]
    return 0


def _finish(phase: _Phase) -> None:
    global _phase
    _phase = max(_phase, phase)
    while awaited := [
        key for key, job in _jobs.copy().items() if phase > _Phase.ENDING or not job.is_late
    ]:
        for key in awaited:
            # Polled, because a job cannot wake anybody after its last step.
            while (job := _jobs.get(key)) is not None:
                job.rescue()
                del job
                time.sleep(0.002)


def _finish_for_good() -> None:
    try:
        _finish(_Phase.CLOSING)
        _finish(_Phase.CLOSED)
    except BaseException as error:
        # A signal's handler wants the process to end, and finalising under a job would abort it.
        _exit(error, 130)


def _exit(error: BaseException | None, status: int) -> NoReturn:
    if isinstance(error, SystemExit):
        status = error.code if isinstance(error.code, int) else int(error.code is not None)
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(status)


def _is_multiprocessing_child() -> bool:
    process = sys.modules.get("multiprocessing.process")
    return process is not None and process.parent_process() is not None


def _finish_with_main_thread() -> None:
    # Such a child may end with `os._exit`, so this is its last chance.
    if _is_multiprocessing_child():
        _finish_for_good()
    else:
        _finish(_Phase.ENDING)


class _ExitHandler:
    def __call__(self) -> None:
        _finish_for_good()

    def __del__(self) -> None:
        # `atexit` drops its handlers once it has run them, and does not call one that was added in
        # that time. If Python code dropped it, as `multiprocessing` does in a new child, the
        # program is not ending.
        if sys._getframe().f_back is None:
            _finish_for_good()
            stop_for_exit()


def _lose_jobs() -> None:
    global _phase
    # The child has a main thread again.
    if _phase is _Phase.ENDING:
        _phase = _Phase.RUNNING
    lost = list(_jobs.values())
    _jobs.clear()
    # Releasing them would run finalisers, such as a temporary folder's, on what the parent uses.
    _parents_jobs.extend(lost)
    for job in lost:
        job.lose()


# The standard executor's hook. It comes before every `atexit` handler, and `multiprocessing`'s
# children run it too. It is refused once the main thread has ended.
try:
    threading._register_atexit(_finish_with_main_thread)  # type: ignore[attr-defined]
except RuntimeError:
    # The main thread is then in an exit handler, and a child may run none.
    if is_main_thread() or _is_multiprocessing_child():
        _phase = _Phase.CLOSED
atexit.register(_ExitHandler())
os.register_at_fork(after_in_child=_lose_jobs)
