"""Telling native bodies from Python ones."""

import ctypes
from typing import Any, cast

from keel._native import ffi

# The base of every ctypes function pointer, which has no public name.
_CTYPES_FUNCTION = ctypes.CFUNCTYPE(None).__mro__[1]


def native_pointer(function: Any) -> Any:
    """The pointer or address of a native function, or None for anything else."""
    if isinstance(function, ffi.CData):
        return function
    # A numba cfunc has a ctypes twin.
    function = getattr(function, "ctypes", function)
    if isinstance(function, _CTYPES_FUNCTION):
        return ctypes.cast(cast(Any, function), ctypes.c_void_p).value or 0
    return None


def data_pointer(data: object) -> Any:
    """What a native body gets for `data`, which is a pointer, an address or a buffer."""
    if isinstance(data, ctypes.c_void_p | ctypes._Pointer):
        # These are buffers too, but of the pointer and not of what it points to.
        data = ctypes.cast(data, ctypes.c_void_p).value
    if data is None or isinstance(data, int | ffi.CData):
        return ffi.cast("void *", 0 if data is None else data)
    return ffi.from_buffer(data)


def check_python_body(body: object, data: object) -> None:
    """Raises `TypeError` unless `body`, which is not native, can run with `data`."""
    if not callable(body):
        raise TypeError(f"the body must be callable, not {type(body).__name__}")
    if data is not None:
        raise TypeError("data is for a native body; a Python one can use a closure")
