"""Running the libraries that use GNU OpenMP on Keel, such as PyTorch and scikit-learn."""

from typing import Any

from keel._gates import gate_functions
from keel._native import borrowed_text, check, ffi, lib
from keel._report import Report, report_of

__all__ = ["install", "report"]


def install() -> Report:
    """Moves the libraries that have been imported so far, and says where each runs.

    Libraries that share a copy of libgomp move together or not at all, and one that is imported
    later follows its copy. A package that brings a new copy needs a new call, which
    `keel.install()` makes for you. If a group has to stay, one line on stderr says why.
    """
    check(lib.keel_openmp_install())
    return report()


def report() -> Report:
    """Where the OpenMP libraries that are loaded now run."""
    reasons: dict[str, str | None] = {}

    def note(path: Any, reason: Any, _: Any) -> None:
        # A library that is not bound yet is listed under every copy, and any of them may keep it.
        name = borrowed_text(path)
        reasons[name] = borrowed_text(reason) if reason else reasons.get(name)

    visitor = ffi.callback("keel_openmp_visitor", note)
    gate = ffi.new("gate *", {"body": visitor})
    check(lib.keel_openmp_for_each_library(gate_functions.gate_visit, gate))
    return report_of(reasons)
