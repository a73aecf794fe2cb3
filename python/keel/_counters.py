"""A reading of a pool's counters."""

import dataclasses
from typing import Any, Self

from keel._native import check, ffi, lib, output_of, take_text
from keel._pickling import Record, add_attributes


@dataclasses.dataclass(frozen=True, kw_only=True)
class Counters(Record):
    """What a pool has done in this process; keel.h describes each field.

    `later - earlier` is what happened between two readings, and no field of it is below 0. `str()`
    gives a line for each counter that is not 0.
    """

    launches: int = 0
    tasks_on_callers: int = 0
    tasks_on_workers: int = 0
    narrowed_by_limit: int = 0
    narrowed_by_task_count: int = 0
    missed_worker_late: int = 0
    missed_worker_busy: int = 0
    missed_worker_asleep: int = 0
    missed_worker_stood_back: int = 0
    missed_worker_absent: int = 0
    jobs_on_workers: int = 0
    jobs_on_waiters: int = 0
    jobs_dropped: int = 0
    wake_ups: int = 0
    spin_ns: int = 0
    stand_back_ns: int = 0
    preempted_ns: int = 0
    spare_threads: int = 0
    refused_threads: int = 0
    regions: int = 0
    region_threads: int = 0

    def __sub__(self, earlier: Self) -> Self:
        if not isinstance(earlier, Counters):
            return NotImplemented
        changes = {name: max(getattr(self, name) - getattr(earlier, name), 0) for name in _NAMES}
        return type(self)(**changes)

    def __str__(self) -> str:
        struct = _struct(**dataclasses.asdict(self))
        return take_text(output_of("char *", lib.keel_counters_describe, struct))

    def __setstate__(self, state: Any) -> None:
        # A pickle without a version lists the counters in order.
        is_list = isinstance(state, list)
        add_attributes(self, dict(zip(_NAMES, state, strict=False)) if is_list else state)


_NAMES = [field.name for field in dataclasses.fields(Counters)]


def _struct(**values: int) -> Any:
    return ffi.new("keel_counters *", {"size": ffi.sizeof("keel_counters"), **values})


def read_counters(pool: Any) -> Counters:
    """The counters of a `keel_pool *`."""
    struct = _struct()
    check(lib.keel_pool_counters(pool, struct))
    return Counters(**{name: getattr(struct, name) for name in _NAMES})
