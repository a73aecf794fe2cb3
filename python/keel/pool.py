"""Pools, and the calling thread's choice of pool and thread limit."""

import contextlib
import enum
from collections.abc import Sequence
from typing import Any

from keel._counters import Counters, read_counters
from keel._entries import Setting
from keel._native import Handle, c_text, check, ffi, lib, output_of, owned, take_text
from keel._pickling import refusing, second_reference
from keel._scope_manager import ScopeManager
from keel._scopes import assign, in_scope
from keel._threads import real, uses_greenlets


class Placement(enum.IntEnum):
    """Where a pool's threads run; keel.h describes each. The numbers are TVM's."""

    UNBOUND = lib.KEEL_PLACEMENT_UNBOUND
    BIG = lib.KEEL_PLACEMENT_BIG
    LITTLE = lib.KEEL_PLACEMENT_LITTLE
    ONE_PER_THREAD = lib.KEEL_PLACEMENT_ONE_PER_THREAD
    SHARED = lib.KEEL_PLACEMENT_SHARED


class WaitPolicy(enum.IntEnum):
    """What a pool's threads do while they have nothing to run; keel.h describes each."""

    DEFAULT = lib.KEEL_WAIT_DEFAULT
    ADAPTIVE = lib.KEEL_WAIT_ADAPTIVE
    ACTIVE = lib.KEEL_WAIT_ACTIVE
    PASSIVE = lib.KEEL_WAIT_PASSIVE


def _free(pool: Any) -> None:
    # A job can drop the last reference to its pool, which cannot be freed from inside.
    if lib.keel_pool_free(pool) == lib.KEEL_ERROR_STATE:
        _free_on_new_thread(pool)


def _close(pool: Any) -> None:
    # The reference that `keel_pool_new` gave runs the queued jobs as it goes.
    (_free_on_new_thread if uses_greenlets() else _free)(pool)


def _free_on_new_thread(pool: Any) -> None:
    with contextlib.suppress(RuntimeError):
        real.start_new_thread(lib.keel_pool_free, (pool,))


class _CurrentPool(Setting):
    def _get_for_thread(self) -> Any:
        # Only the setter tells the default pool from others, and without starting it.
        pool = output_of("keel_pool *", lib.keel_pool_set_current, ffi.NULL)
        self._set_for_thread(pool)
        return owned(pool, _free) if pool else pool

    def _set_for_thread(self, pool: Any) -> None:
        check(lib.keel_pool_set_current(pool, ffi.NULL))


class _ThreadLimit(Setting):
    def _get_for_thread(self) -> int:
        return int(lib.keel_parallel_thread_limit())

    def _set_for_thread(self, limit: int) -> None:
        check(lib.keel_parallel_set_thread_limit(limit, ffi.NULL))


_CURRENT_POOL = _CurrentPool()
_THREAD_LIMIT = _ThreadLimit()


class Pool(Handle):
    """A pool of threads, whose workers are joined when it is closed or collected."""

    __getstate__ = refusing(
        "its threads belong to this process. Send its arguments, and make a Pool there",
        unless_closed=True,
    )
    __copy__ = second_reference

    def __init__(
        self,
        num_threads: int = 0,
        *,
        placement: Placement = Placement.UNBOUND,
        cpus: Sequence[int] = (),
        wait_policy: WaitPolicy = WaitPolicy.DEFAULT,
        stack_size: int = 0,
        name: str = "keel",
    ) -> None:
        # A struct does not keep what it points to alive; this does.
        fields = {
            "size": ffi.sizeof("keel_pool_options"),
            "num_threads": num_threads,
            "placement": placement,
            "cpus": ffi.new("uint32_t[]", list(cpus)),
            "cpu_count": len(cpus),
            "wait_policy": wait_policy,
            "stack_size": stack_size,
            "name": ffi.new("char[]", c_text(name, "name")),
        }
        options = ffi.new("keel_pool_options *", fields)
        super().__init__(output_of("keel_pool *", lib.keel_pool_new, options), _close)

    @property
    def num_threads(self) -> int:
        """How many threads a launch can use, counting its caller."""
        return int(lib.keel_pool_num_threads(self._pointer))

    def counters(self) -> Counters:
        """What it has done so far. A forked child counts from zero."""
        return read_counters(self._pointer)

    def as_current(self) -> ScopeManager:
        """A scope in which it is the current pool, for TVM's kernels too."""
        return ScopeManager(_CURRENT_POOL, lambda: _shared_pointer(self))


def describe(pool: Pool | None = None) -> str:
    """How many threads `pool`, or the current pool, has, why, and where they run."""
    pointer = ffi.NULL if pool is None else pool._pointer
    return take_text(in_scope(output_of, "char *", lib.keel_pool_describe, pointer))


def _shared_pointer(pool: Pool | None) -> Any:
    """A new reference to `pool`, or to the current pool, for the package's own use."""
    if pool is None:
        return owned(in_scope(output_of, "keel_pool *", lib.keel_pool_share, ffi.NULL), _free)
    # This is called while scopes are being applied, so it must not ask for them.
    return owned(output_of("keel_pool *", lib.keel_pool_share, pool._pointer), _free)


def counters(pool: Pool | None = None) -> Counters:
    """What `pool`, or the current pool, has done so far."""
    return in_scope(read_counters, ffi.NULL if pool is None else pool._pointer)


def num_threads() -> int:
    """How many threads the calling thread's launches have, counting the caller."""
    return int(in_scope(lib.keel_parallel_num_threads))


def set_thread_limit(limit: int) -> int:
    """Limits the calling thread's launches to `limit` threads, and returns the previous limit.

    0 means no limit.
    """
    return int(assign(_THREAD_LIMIT, limit))


def thread_limit(limit: int) -> ScopeManager:
    """A scope in which launches have at most `limit` threads."""
    return ScopeManager(_THREAD_LIMIT, lambda: limit)


def get_thread_limit() -> int:
    """The calling thread's own limit, or 0 if it has none."""
    return in_scope(_THREAD_LIMIT._get_for_thread)


def set_process_thread_limit(limit: int) -> int:
    """Limits every thread's launches to `limit` threads, and returns the previous limit.

    0 means no limit. If a thread has a limit of its own, the lower of the two holds.
    """
    return int(output_of("int", lib.keel_parallel_set_process_thread_limit, limit))


def get_process_thread_limit() -> int:
    """The process's thread limit, or 0 if it has none."""
    return int(lib.keel_parallel_process_thread_limit())


def configure(mode: Placement, num_threads: int = 0, cpus: Sequence[int] = ()) -> None:
    """Gives the calling thread a pool of its own, and confines the thread to the same CPUs."""
    in_scope(lambda: check(lib.keel_parallel_configure(mode, num_threads, list(cpus), len(cpus))))


def reset() -> None:
    """Undoes `configure`."""
    in_scope(lambda: check(lib.keel_parallel_reset()))
