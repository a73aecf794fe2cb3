"""Giving a Python body its caller's signal mask.

Workers block most signals, and a program that a body starts would inherit that: `subprocess` runs
no fork handlers. `signal.pthread_sigmask` would do, but takes longer than a small body.
"""

import ctypes
from collections.abc import Callable
from typing import Any

_SIG_SETMASK = 2
_Mask = ctypes.c_ulong * (128 // ctypes.sizeof(ctypes.c_ulong))
_pthread_sigmask = ctypes.PyDLL(None).pthread_sigmask


def current_mask() -> Any:
    """The calling thread's mask."""
    mask = _Mask()
    _pthread_sigmask(_SIG_SETMASK, None, mask)
    return mask


def call_with_mask(mask: Any, function: Callable[..., int], *args: object) -> int:
    """Calls `function(*args)` with `mask`, and then restores the thread's own."""
    own = _Mask()
    _pthread_sigmask(_SIG_SETMASK, mask, own)
    try:
        return function(*args)
    finally:
        _pthread_sigmask(_SIG_SETMASK, own, None)
