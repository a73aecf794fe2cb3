"""Installing every host, those that are imported later included."""

import contextlib
import ctypes
import functools
import importlib
import os
from collections.abc import Callable

from keel import _files, openmp
from keel._after_import import after_import
from keel._native import ffi, lib
from keel._openblas import install_openblas
from keel._report import Report, line_for, report_of

# LU factorisations still wake OpenBLAS's own threads, which then spin for two to the power of this
# many cycles. That is about a wake-up's time, in place of a tenth of a second.
_OPENBLAS_SPIN = "16"

_reasons: dict[str, str | None] = {}


def install() -> Report:
    """Runs OpenMP libraries, NumPy, SciPy and TVM on Keel, whether imported yet or not.

    It imports none of them. The result covers those that are there now, and `report()` gives it
    again later. If one has to stay on its own threads, one line on stderr says why.
    """
    _watch_for_hosts()
    return _with_other_hosts(openmp.install())


def report() -> Report:
    """Which libraries `install()` has moved to Keel so far, and why it has left others."""
    return _with_other_hosts(openmp.report())


def _with_other_hosts(loaded: Report) -> Report:
    others = report_of(_reasons.copy())
    return Report(others.moved + loaded.moved, others.stayed | loaded.stayed)


@functools.cache
def _watch_for_hosts() -> None:
    _watch_for_openmp()
    if "OPENBLAS_THREAD_TIMEOUT" not in os.environ:
        os.putenv("OPENBLAS_THREAD_TIMEOUT", _OPENBLAS_SPIN)
    after_import("numpy", lambda: _install("NumPy", install_openblas))
    after_import("scipy.linalg", lambda: _install("SciPy", install_openblas))
    after_import("tvm", lambda: _install("TVM", _install_tvm))


def _watch_for_openmp() -> None:
    first = _files.first_loaded(ffi)
    if first is not None and first.keel_version() < first.KEEL_VERSION:
        # The hook would be bound to that copy, and not to the one that Python uses.
        _note(
            "OpenMP that is loaded later", "an older libkeel.so.0 was loaded before the package's"
        )
        return
    # Once it is global, each library that the process loads calls it.
    ctypes.CDLL(_files.library("libkeel_openmp.so"), os.RTLD_GLOBAL)


def _install(name: str, install_host: Callable[[str], str | None]) -> None:
    try:
        reason = install_host(name)
    except Exception as error:  # It must not fail the program's own import.
        reason = f"{type(error).__name__}: {error}"
    _note(name, reason)


def _note(name: str, reason: str | None) -> None:
    _reasons[name] = reason
    if reason is not None or lib.keel_is_verbose():
        with contextlib.suppress(OSError):
            os.write(2, f"keel: {line_for(name, reason)}\n".encode(errors="replace"))


def _install_tvm(_: str) -> str | None:
    return "; ".join(importlib.import_module("keel._tvm").install()) or None
