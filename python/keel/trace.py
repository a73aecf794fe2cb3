"""The trace that `KEEL_TRACE` asks for."""

from keel._native import check, lib


def write_trace() -> None:
    """Writes all that has been traced so far; it does nothing unless `KEEL_TRACE` is set.

    A process that exits normally does this by itself. A forked child of `multiprocessing` does not.
    """
    check(lib.keel_trace_write())
