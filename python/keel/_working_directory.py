"""Keeping the working directory, which `python -m keel` searches first, out of Keel's imports.

The package imports this before anything else. A project's `token.py` or `logging.py` would
otherwise be run in place of the standard one. `os` and `sys` cannot be replaced in that way.
"""

import os
import sys


def _is_first() -> bool:
    try:
        return not sys.flags.safe_path and sys.path[:1] in ([""], [os.getcwd()])
    except OSError:  # It has been deleted, and Python has left it out.
        return False


def _is_launching() -> bool:
    # "-m" stands for the module's name until the module has been found.
    if getattr(sys, "argv", [])[:1] != ["-m"] or len(sys.argv) > len(sys.orig_argv):
        return False
    name = sys.orig_argv[-len(sys.argv)]
    return (name.partition("m")[2] if name.startswith("-") else name) == "keel"


def take_off_path() -> str | None:
    """Removes the entry that Python has made for it in `sys.path`, if any, and returns that."""
    if _moved:
        return sys.path.pop(_moved.pop())
    return sys.path.pop(0) if _is_first() else None


_moved: list[int] = []

if _is_launching() and _is_first():
    # Last and not gone, since cffi may be installed there.
    sys.path.append(sys.path.pop(0))
    _moved.append(len(sys.path) - 1)
