"""Where the package keeps its libraries and headers, and which copy of Keel a process has."""

import os
from typing import Any

SONAME = "libkeel.so.0"

_PACKAGE = os.path.dirname(os.path.abspath(__file__))
LIBRARY_DIR = os.path.join(_PACKAGE, "lib")
CMAKE_DIR = os.path.join(LIBRARY_DIR, "cmake", "keel")


def get_include() -> str:
    """The folder that has `keel.h` and `keel.hpp`, for building an extension."""
    return os.path.join(_PACKAGE, "include")


def library(name: str) -> str:
    return os.path.join(LIBRARY_DIR, name)


def first_loaded(ffi: Any) -> Any:
    """The copy that each library that links Keel is bound to, or `None` if there is none yet."""
    try:
        return ffi.dlopen(SONAME, os.RTLD_NOW | os.RTLD_NOLOAD)
    except OSError:
        return None
