"""A `concurrent.futures` executor on a pool."""

import concurrent.futures
import contextlib
import threading
import time
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from keel._jobs import Job, callback, check_stack, running_jobs
from keel._native import Error, Status, c_text, check, ffi, lib
from keel._pickling import refusing
from keel._threads import call_on_new_thread, is_threading_patched, uses_greenlets
from keel.pool import Pool, _shared_pointer

P = ParamSpec("P")
T = TypeVar("T")


class Executor(concurrent.futures.Executor):
    """Runs calls as jobs of `pool`, or of the pool that is current when the executor is made.

    Calls start roughly in order, as many at once as the pool has threads. Each has its submitter's
    signal mask and a copy of its `contextvars`, and `label` names them in the trace.

    Inside a task or a job, a future's `result()` or `exception()` without a timeout runs the call
    if it has not started, so calls can wait for each other on a pool of any size. `wait` and
    `as_completed` run nothing.

    Calls still run if the executor is collected or the program ends. In a forked child, the futures
    that were unfinished fail with `Error`, and their callbacks are left to the parent. In a
    child of `multiprocessing`, only calls and jobs can submit once the target has returned.

    A thread that a call starts on one of Keel's threads is a daemon unless it is given
    `daemon=False`. A child that a call forks there ends when the call does.

    Give it to asyncio's `loop.run_in_executor`. `loop.set_default_executor` refuses it, since that
    takes only a `ThreadPoolExecutor`.
    """

    __getstate__ = refusing(
        "its calls run in this process. Send the functions, and make an Executor there"
    )

    def __init__(self, pool: Pool | None = None, *, label: str | None = None) -> None:
        self._label = ffi.NULL if label is None else ffi.new("char[]", c_text(label, "label"))
        # None once it is shut down.
        self._shared = _shared_pointer(pool)
        self._pool = pool
        self._unfinished: dict[int, _Call] = {}

    def submit(
        self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> concurrent.futures.Future[T]:
        """Queues `fn(*args, **kwargs)`. It raises `RuntimeError` after `shutdown`."""
        if is_threading_patched():
            raise Error(
                Status.UNSUPPORTED,
                "futures cannot cross real threads once gevent or eventlet has patched threading; "
                "use keel.TaskGroup",
            )
        future: _Future[T] = _Future()
        call = _Call(self, future, (fn, args, kwargs))
        handle = ffi.new("keel_job **")
        try:
            # Listed first, so that a shutdown on another thread either sees it or is seen.
            self._unfinished[call.key] = call
            if (pool := self._shared) is None:
                raise RuntimeError("cannot schedule new futures after shutdown")
            fields = {
                "size": ffi.sizeof("keel_parallel_options"),
                "pool": pool,
                "label": self._label,
            }
            options = ffi.new("keel_parallel_options *", fields)
            key = ffi.cast("void *", call.key)
            run = callback("keel_job_function")
            call.queue(lib.keel_job_submit_with, options, run, key, handle)
        finally:
            if handle[0]:
                future.handles.append(ffi.gc(handle[0], lib.keel_job_free))
            else:
                future.cancel()
                call.release()
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Refuses further calls, and leaves the pool open. Its own calls cannot `wait`."""
        self._shared = None
        calls = list(self._unfinished.copy().values())
        if cancel_futures:
            for call in calls:
                call.cancel()
        if wait:
            if any(call in running_jobs() for call in calls):
                raise Error(
                    Status.STATE, "an executor cannot be waited for by one of its own calls"
                )
            for call in calls:
                call.join()


class _Future(concurrent.futures.Future[T]):
    def __init__(self) -> None:
        super().__init__()
        # The job's handle, for the one thread that may wait with it.
        self.handles: list[Any] = []
        self.call: _Call | None = None

    def result(self, timeout: float | None = None) -> T:
        try:
            if timeout is None:
                self._help()
            return super().result(timeout)
        finally:
            self._unlock()
            del self  # The exception's traceback would close a cycle.

    def exception(self, timeout: float | None = None) -> BaseException | None:
        try:
            if timeout is None:
                self._help()
            return super().exception(timeout)
        finally:
            self._unlock()

    def _unlock(self) -> None:
        # An ill-timed interrupt leaves the base class's lock held, which would cost a worker.
        if self._condition._is_owned():  # type: ignore[attr-defined]
            self._condition.release()

    def _help(self) -> None:
        # Any other thread keeps no worker from the queue, and has to stay free for signals.
        if not lib.keel_parallel_in_task() or self.done():
            return
        if self.call in running_jobs():
            raise Error(Status.STATE, "a future cannot be waited for by work that it waits for")
        check_stack()
        try:
            handle = self.handles.pop()
        except IndexError:
            return
        if not (uses_greenlets() and call_on_new_thread(lambda: lib.keel_job_wait(handle))):
            check(lib.keel_job_wait(handle))


class _Call(Job):
    def __init__(self, executor: Executor, future: _Future[Any], work: object) -> None:
        super().__init__()
        self._unfinished = executor._unfinished
        # A pool that is collected waits for its jobs.
        self._pool = executor._pool
        self._future: Any = future
        self._work: Any = work
        future.call = self

    def call(self) -> int:
        if self._future.set_running_or_notify_cancel():
            try:
                result = self._work[0](*self._work[1], **self._work[2])
            except BaseException as error:
                self.end_if_forked(error)
                return self.fail(error)
            self.end_if_forked()
            self._future.set_result(result)
        return 0

    def fail(self, error: BaseException) -> int:
        if (future := self._future) is not None:
            with contextlib.suppress(concurrent.futures.InvalidStateError):
                future.set_exception(error)
        del future  # The exception's traceback must not lead back to it.
        return 0

    def cancel(self) -> None:
        if (future := self._future) is not None:
            future.cancel()

    def join(self) -> None:
        """Waits for the call and its future's callbacks, unless it was cancelled."""
        with contextlib.suppress(concurrent.futures.CancelledError):
            if (future := self._future) is not None:
                future.exception()
            while self.key in self._unfinished:
                time.sleep(0.0001)

    def lose(self) -> None:
        if (future := self._future) is not None:
            # The threads that held these locks are gone.
            future._condition = threading.Condition()
            for waiter in future._waiters:
                waiter.event._at_fork_reinit()
                waiter.lock = threading.Lock()
            self._parents_callbacks, future._done_callbacks = future._done_callbacks, []
            if future.cancelled():
                with contextlib.suppress(RuntimeError):
                    future.set_running_or_notify_cancel()
            self.fail(Error(Status.STATE, "the future was unfinished when this process was forked"))
        self._unfinished.pop(self.key, None)

    def release(self) -> None:
        super().release()
        self._work = self._future = self._pool = None
        self._unfinished.pop(self.key, None)
