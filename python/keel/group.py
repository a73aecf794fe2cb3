"""Task groups: jobs that are waited for, cancelled and ranked together."""

import contextlib
import enum
import os
import time
from collections.abc import Callable
from typing import Any, Self

from keel._bodies import check_python_body, data_pointer, native_pointer
from keel._counters import read_counters
from keel._jobs import Job, callback, check_stack, running_jobs
from keel._native import Error, Status, borrowed_text, c_text, check, ffi, lib, output_of, owned
from keel._pickling import refusing
from keel._scopes import in_scope
from keel._threads import call_on_new_thread, is_main_thread, real, uses_greenlets
from keel.pool import Pool, _shared_pointer

# A few megabytes of jobs.
_PACE_BACKLOG = 4096
# Pauses that do not help then cost a submitter less than queueing does.
_PACE_STEP = 256
# Jobs of up to about 100 microseconds.
_PACE_JOBS_PER_PAUSE = 10

_KEY_TYPE = ffi.new("char[]", b"keel.TaskGroup job key")


class Priority(enum.IntEnum):
    """Which jobs a free thread takes first; keel.h describes each."""

    LOW = lib.KEEL_PRIORITY_LOW
    NORMAL = lib.KEEL_PRIORITY_NORMAL
    HIGH = lib.KEEL_PRIORITY_HIGH


class TaskGroup:
    """Jobs on `pool`, or on the current pool, that are waited for and cancelled together.

    A `with` block waits for the jobs at its end and closes the group. If the block raised, it first
    cancels them, and the block's exception is the one that goes on. Jobs that nobody waits for
    still run, even if the group is collected or the program ends, but their failure is forgotten.
    In a child of `multiprocessing`, only jobs can add jobs once the target has returned.

    A thread that a job starts on one of Keel's threads is a daemon unless it is given
    `daemon=False`. A child that a job forks there ends when the job does.
    """

    __getstate__ = refusing(
        "its jobs run in this process. Send the functions, and make a TaskGroup there"
    )

    def __init__(self, priority: Priority = Priority.NORMAL, *, pool: Pool | None = None) -> None:
        self._open: _Group | None = _Group(priority, pool)

    @property
    def _group(self) -> "_Group":
        if (group := self._open) is None:
            raise Error(Status.STATE, "the TaskGroup is closed")
        return group

    def run(
        self,
        fn: Callable[..., object],
        /,
        *args: object,
        data: object = None,
        label: str | None = None,
    ) -> None:
        """Queues `fn(*args)`. Any thread may call this, and so may the group's own jobs.

        The job has its submitter's signal mask and a copy of its `contextvars`. A native `fn`, as
        the loops take, is a `keel_group_function`: it gets `data` and runs without the GIL, which
        its thread takes briefly before and after. `label` names the job in the trace.
        """
        group = self._group
        name = ffi.NULL if label is None else c_text(label, "label")
        if (native := native_pointer(fn)) is None:
            check_python_body(fn, data)
            job = _Job(group, fn, args)
        elif args:
            raise TypeError("a native body takes no arguments but data")
        elif not (function := ffi.cast("keel_group_function", native)):
            raise Error(Status.ARGUMENT, "the body is a null pointer")
        else:
            job = _Job(group, function, (group.pointer, data_pointer(data)), native=(fn, data))
            group.has_native_jobs = True
        if not group.is_stopped:
            key = ffi.cast("void *", job.key)
            run, release = callback("keel_group_function"), callback("keel_release")
            job.queue(lib.keel_group_run, group.pointer, run, key, release, name)
            group.let_workers_catch_up()

    def wait(self) -> bool:
        """Helps with the jobs until none is unfinished; the group can then be used again.

        It raises the first failure, and otherwise returns False if the group was cancelled. It
        raises `Error` inside the group's own jobs, and once in a child that was forked while the
        group had unfinished jobs.

        Outside a task, the main thread has another thread help in its place, so that it can take
        signals. After a `KeyboardInterrupt` the jobs go on, and the next wait gives their outcome.
        """
        group = self._group
        group.finish()
        return group.report()

    def cancel(self) -> None:
        """Drops the jobs that have not started, and those queued before the next wait ends."""
        check(lib.keel_group_cancel(self._group.pointer))

    @property
    def is_cancelled(self) -> bool:
        """Whether it has been cancelled, or a job has failed, since the last wait ended."""
        group = self._group
        return bool(lib.keel_group_is_cancelled(group.pointer)) or group.is_stopped

    def close(self) -> None:
        """Waits for the jobs, forgets their failure, and refuses further use.

        Inside one of the jobs it does not wait.
        """
        if (group := self._open) is not None:
            with contextlib.suppress(Error):
                group.finish()
            self._open = None

    def __enter__(self) -> Self:
        _ = self._group
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if (group := self._open) is None:
            return
        if kind is not None:
            self.cancel()
            self.close()
            return
        try:
            group.finish()
        except BaseException:
            # It stays open, so that running jobs can see that they should stop.
            lib.keel_group_cancel(group.pointer)
            raise
        self._open = None
        group.report()


class _Group:
    """What a group shares with its jobs. They keep it alive, so freeing it need not wait."""

    def __init__(self, priority: Priority, pool: Pool | None) -> None:
        pool_pointer = ffi.NULL if pool is None else pool._pointer
        fields = [ffi.sizeof("keel_group_options"), pool_pointer, priority]
        options = ffi.new("keel_group_options *", fields)
        made = in_scope(output_of, "keel_group *", lib.keel_group_new, options)
        self._shared = _shared_pointer(pool)
        self.pointer = owned(made, lib.keel_group_free)
        # A pool that is collected waits for its jobs.
        self.pool = pool
        self.unfinished: set[int] = set()
        # A native job can add jobs that are not in `unfinished`.
        self.has_native_jobs = False
        # Exceptions by the key of their job. C says which was the first.
        self.raised: dict[int, BaseException] = {}
        # The outcome that C has given and `report` has not.
        self.is_stopped = False
        self._failures: list[BaseException] = []
        self._turns: dict[int, Any] = {}

    def may_lack_workers(self) -> bool:
        """Whether the system has refused its pool a thread."""
        return read_counters(self._shared).refused_threads > 0

    def let_workers_catch_up(self) -> None:
        """Slows a submitter of many short jobs, so that memory stays flat.

        C does so only for jobs that are shorter than any Python call.
        """
        left = len(self.unfinished)
        if left % _PACE_STEP:
            return
        while left > _PACE_BACKLOG:
            time.sleep(0.001)
            before, left = left, len(self.unfinished)
            # Longer jobs are never waited for: their submitter may have other things to do.
            if before - left < _PACE_JOBS_PER_PAUSE:
                return

    def finish(self) -> None:
        """Waits until no job is unfinished, and keeps the outcome for `report`."""
        if not (self._needs_stand_in() and call_on_new_thread(self._stand_in)):
            self._wait()
            # The stand-in of a wait that was interrupted may have been given the outcome.
            # The lock is only watched, since an interrupt could leave it held.
            while self._turn().locked():
                time.sleep(0.0001)

    def report(self) -> bool:
        """Raises or returns the outcome, and readies the group for more jobs."""
        was_stopped, self.is_stopped = self.is_stopped, False
        failures, self._failures = self._failures, []
        if failures:
            try:
                # An interrupt or an exit must not be lost.
                raise min(failures, key=lambda failure: isinstance(failure, Exception))
            finally:
                failures.clear()
        return not was_stopped

    def _wait(self) -> None:
        check_stack()
        was_cancelled, first = ffi.new("bool *"), ffi.new("keel_group_error *")
        status = lib.keel_group_wait(self.pointer, was_cancelled, first)
        if status == Status.CALLBACK:
            native = Error(status, borrowed_text(lib.keel_last_error()))
            self._stop(self.raised.pop(_key_of(first), native))
            ended = self.raised.keys() - self.unfinished
            # Otherwise one of them may be the first failure of the next wait.
            if not lib.keel_group_is_cancelled(self.pointer):
                self._stop(*(self.raised.pop(key, native) for key in ended))
        else:
            check(status)
            if was_cancelled[0]:
                self._stop()

    def _stop(self, *failures: BaseException) -> None:
        self._failures.extend(failures)
        self.is_stopped = True

    def _needs_stand_in(self) -> bool:
        if not (self.unfinished or self.has_native_jobs):
            return False
        # Only a job's own thread can tell that it waits for itself.
        if uses_greenlets():
            return all(job.key not in self.unfinished for job in running_jobs())
        # C cannot be interrupted.
        return is_main_thread() and not lib.keel_parallel_in_task()

    def _stand_in(self) -> None:
        with self._turn():
            try:
                self._wait()
            except BaseException as error:
                self._stop(error)

    def _turn(self) -> Any:
        # One for each process, since a fork can come while it is held.
        return self._turns.setdefault(os.getpid(), real.allocate_lock())


def _key_of(error: Any) -> int:
    """The key of the Python job that gave `error`, or 0 if a native job did."""
    if error.type_name == _KEY_TYPE:
        return int(ffi.cast("uintptr_t", error.object))
    if error.release:
        error.release(error.object)
    return 0


class _Job(Job):
    def __init__(
        self, group: _Group, fn: Callable[..., Any], args: tuple[object, ...], native: object = None
    ) -> None:
        super().__init__()
        self._group: Any = group
        self._fn: Any = fn
        self._args = args
        # What owns a native function's code and data.
        self._native = native

    def enlist(self) -> None:
        self._group.unfinished.add(self.key)
        super().enlist()

    def call(self) -> int:
        try:
            result = self._fn(*self._args)
        except BaseException as error:
            self.end_if_forked(error)
            return self.fail(error)
        return 0 if self._native is None else int(result)

    def fail(self, error: BaseException) -> int:
        if (group := self._group) is None:
            return 0
        group.raised[self.key] = error
        message = f"{type(error).__name__} was raised".encode()
        key = ffi.new("keel_group_error *", [_KEY_TYPE, ffi.cast("void *", self.key)])
        return int(lib.keel_group_fail(group.pointer, message, key))

    def rescue(self) -> None:
        if (group := self._group) is not None and group.may_lack_workers():
            with contextlib.suppress(Error):
                group.finish()

    def lose(self) -> None:
        if self._group is not None:
            self._group.unfinished.discard(self.key)

    def release(self) -> None:
        super().release()
        self._fn, self._args, self._native = None, (), None
        self.lose()
        self._group = None
