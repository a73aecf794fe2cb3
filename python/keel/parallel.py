"""Launches and loops.

A body is a Python callable, or a native function with the signature that keel.h gives: a cffi or
ctypes function pointer, or a numba `cfunc`. A native body runs without the GIL and gets `data`, a
pointer, an address or a contiguous buffer. A Python body runs in a copy of its caller's
`contextvars`, and its exception reaches the caller. After Ctrl-C no further body starts. `label`
names the work in the trace that `KEEL_TRACE` asks for.
"""

import enum
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeVar

from keel._bodies import native_pointer
from keel._call import Call
from keel._gates import gate_functions
from keel._native import Error, Status, check, ffi, lib
from keel._pickling import refusing, second_reference
from keel.pool import Pool

T = TypeVar("T")


class Schedule(enum.IntEnum):
    """How a loop's items reach its threads; keel.h describes each."""

    DYNAMIC = lib.KEEL_SCHEDULE_DYNAMIC
    STATIC = lib.KEEL_SCHEDULE_STATIC


class Task:
    """One task of a launch: number `id` of `count`."""

    __getstate__ = refusing("it is part of a launch in this process. Send its id and count")
    __copy__ = second_reference

    def __init__(self, id: int, env: Any) -> None:
        self.id = id
        self.count: int = env.num_task
        self._env = env

    def barrier(self) -> None:
        """Waits for the launch's other tasks, and raises `Error` if the barrier is broken."""
        check(lib.keel_parallel_barrier(self.id, self._env))


class _SerialTask(Task):
    def barrier(self) -> None:
        if self.count > 1:
            raise Error(
                Status.UNSUPPORTED,
                "under gevent or greenlets, and while the interpreter exits, Python tasks run one "
                "after another, so they cannot meet at a barrier",
            )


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

    def one_task(id: int, env: Any, _: object) -> int:
        task = _SerialTask(id, env) if call.is_serial else Task(id, env)
        return call.run(body, task, rank=id)

    call = Call(pool, label, max_threads)
    call.set_body("keel_parallel_lambda", body, data, one_task)
    run = gate_functions.gate_task, call.data
    call.make(lib.keel_parallel_launch_with, call.options, *run, num_task, goes_on=True)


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

    def one_chunk(low: int, high: int, slot: int, _: object) -> int:
        return call.run(body, low, high, slot, rank=low)

    call = Call(pool, label, max_threads, schedule, grain)
    call.set_body("keel_range_body", body, data, one_chunk)
    run = gate_functions.gate_range, call.data
    call.make(lib.keel_parallel_for, call.options, begin, end, *run)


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

    call = Call(pool, label, max_threads, schedule, grain)
    call.set_body("keel_tile_body", body, data, one_tile)
    run = gate_functions.gate_tile, call.data
    call.make(lib.keel_parallel_for_tiles, call.options, list(extents), list(tile), rank, *run)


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

    call = Call(pool, label, max_threads, schedule, grain)
    call.set_body("keel_reduce_body", fold, data, fold_part)
    call.set_combiner(combine)
    value = ffi.from_buffer(identity if is_native else bytearray(1), require_writable=True)
    run = gate_functions.gate_fold, gate_functions.gate_combine, call.data
    call.make(lib.keel_parallel_reduce, call.options, begin, end, *run, value, len(value))
    return reduce(combine, (parts[low] for low in sorted(parts))) if parts else identity
