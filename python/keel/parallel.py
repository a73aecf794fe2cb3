"""Launches and loops.

A body is a Python callable, or a native function with the signature that keel.h gives: a cffi or
ctypes function pointer, or a numba `cfunc`. A native body runs without the GIL and gets `data`, a
pointer, an address or a contiguous buffer. An exception in a Python body reaches the caller.
`label` names the work in the trace that `KEEL_TRACE` asks for.
"""

import enum
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeVar

from keel._bodies import check_python_body, data_pointer, native_pointer
from keel._native import Relay, c_text, check, ffi, lib
from keel._signals import with_callers_mask
from keel.pool import Pool

T = TypeVar("T")


class Schedule(enum.IntEnum):
    """How a loop's items reach its threads; keel.h describes each."""

    DYNAMIC = lib.KEEL_SCHEDULE_DYNAMIC
    STATIC = lib.KEEL_SCHEDULE_STATIC


class Task:
    """One task of a launch: number `id` of `count`."""

    def __init__(self, id: int, env: Any) -> None:
        self.id = id
        self.count: int = env.num_task
        self._env = env

    def barrier(self) -> None:
        """Waits for the launch's other tasks, and raises `Error` if the barrier is broken."""
        check(lib.keel_parallel_barrier(self.id, self._env))


def launch(
    body: Callable[..., object],
    num_task: int = 0,
    *,
    data: object = None,
    pool: Pool | None = None,
    max_threads: int = 0,
    label: str | None = None,
) -> None:
    """Calls `body(task)` once for each task; 0 tasks means one for each thread."""
    call = _Call(pool, label, max_threads)
    run = call.body(
        "keel_parallel_lambda",
        body,
        data,
        lambda id, env, _: call.run(body, Task(id, env), rank=id),
    )
    call.check(lib.keel_parallel_launch_with(call.options, *run, num_task))


def parallel_for(
    begin: int,
    end: int,
    body: Callable[..., object],
    *,
    data: object = None,
    pool: Pool | None = None,
    max_threads: int = 0,
    schedule: Schedule = Schedule.DYNAMIC,
    grain: int = 0,
    label: str | None = None,
) -> None:
    """Calls `body(begin, end, slot)` for chunks that cover the range once."""
    call = _Call(pool, label, max_threads, schedule, grain)
    run = call.body(
        "keel_range_body",
        body,
        data,
        lambda low, high, slot, _: call.run(body, low, high, slot, rank=low),
    )
    call.check(lib.keel_parallel_for(call.options, begin, end, *run))


def parallel_for_tiles(
    extents: Sequence[int],
    tile: Sequence[int],
    body: Callable[..., object],
    *,
    data: object = None,
    pool: Pool | None = None,
    max_threads: int = 0,
    schedule: Schedule = Schedule.DYNAMIC,
    grain: int = 0,
    label: str | None = None,
) -> None:
    """Calls `body(begin, end, slot)` for each tile of a box; the corners are tuples."""
    rank = len(extents)
    if len(tile) != rank:
        raise ValueError(f"there are {rank} extents but {len(tile)} tile sizes")

    def one_tile(low: Any, high: Any, slot: int, _: object) -> int:
        return call.run(body, tuple(low[0:rank]), tuple(high[0:rank]), slot, rank=low[0])

    call = _Call(pool, label, max_threads, schedule, grain)
    run = call.body("keel_tile_body", body, data, one_tile)
    call.check(lib.keel_parallel_for_tiles(call.options, list(extents), list(tile), rank, *run))


def parallel_reduce(
    begin: int,
    end: int,
    identity: T,
    fold: Callable[..., Any],
    combine: Callable[..., Any],
    *,
    data: object = None,
    pool: Pool | None = None,
    max_threads: int = 0,
    schedule: Schedule = Schedule.DYNAMIC,
    grain: int = 0,
    label: str | None = None,
) -> T:
    """Reduces a range, with the same bits for every thread count.

    In Python, `fold(begin, end)` gives a part's value and `combine(left, right)` joins two. For
    native functions `identity` is a writable buffer, which receives the result and is returned.
    """
    is_native = native_pointer(fold) is not None
    if is_native != (native_pointer(combine) is not None):
        raise TypeError("fold and combine must both be native, or both be Python callables")
    parts: dict[int, T] = {}

    def fold_part(low: int, high: int, *_: object) -> int:
        return call.run(lambda: parts.update({low: fold(low, high)}), rank=low)

    call = _Call(pool, label, max_threads, schedule, grain)
    run_fold, pointer = call.body("keel_reduce_body", fold, data, fold_part)
    run_combine, _ = call.body("keel_reduce_combiner", combine, data, lambda *_: 0)
    value = ffi.from_buffer(identity if is_native else bytearray(1), require_writable=True)
    call.check(
        lib.keel_parallel_reduce(
            call.options, begin, end, run_fold, run_combine, pointer, value, len(value)
        )
    )
    return reduce(combine, (parts[low] for low in sorted(parts))) if parts else identity


class _Call(Relay):
    """The options and callbacks of one launch or loop."""

    def __init__(
        self,
        pool: Pool | None,
        label: str | None,
        max_threads: int,
        schedule: int = 0,
        grain: int = 0,
    ) -> None:
        super().__init__()
        # Held here, so that closing the pool meanwhile frees it only afterwards.
        self._pool = ffi.NULL if pool is None else pool._pointer
        fields = [ffi.sizeof("keel_parallel_options"), self._pool, max_threads, schedule, grain]
        self._label = ffi.NULL if label is None else ffi.new("char[]", c_text(label, "label"))
        self.options = ffi.new("keel_parallel_options *", [*fields, self._label])

    def body(
        self, ctype: str, body: object, data: object, trampoline: Callable[..., int]
    ) -> tuple[Any, Any]:
        """The function and data to give to C. A Python body is reached through `trampoline`."""
        if (native := native_pointer(body)) is not None:
            return ffi.cast(ctype, native), data_pointer(data)
        check_python_body(body, data)
        return self.callback(ctype, with_callers_mask(trampoline)), ffi.NULL
