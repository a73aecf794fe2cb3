"""Putting Keel in the place of TVM's pool."""

import ctypes
import os
import re
import sys
from collections.abc import Iterable, Iterator

import tvm

from keel._native import Error, Status, check, ffi, lib, output_of
from keel._tvm_jit import count_modules_calling

_OLDEST = (0, 27)


def install() -> list[str]:
    """Does the work of `keel.tvm.install`, and returns what the user should be warned of."""
    try:
        register = ctypes.CDLL("libtvm_ffi.so").TVMFFIEnvModRegisterContextSymbol
    except (OSError, AttributeError):
        raise Error(Status.UNSUPPORTED, f"{_needed()}; preload libkeel_tvm.so instead") from None
    register.argtypes = [ctypes.c_char_p, ctypes.c_void_p]
    for name, function in [
        ("__TVMBackendParallelLaunch", lib.keel_tvm_launch),
        ("__TVMBackendParallelBarrier", lib.keel_parallel_barrier),
    ]:
        if register(name.encode(), int(ffi.cast("uintptr_t", function))):
            raise Error(Status.UNSUPPORTED, f"TVM {tvm.__version__} refused to register {name}")

    tvm.register_global_func("runtime.config_threadpool", _configure, override=True)
    tvm.register_global_func("runtime.NumThreads", _num_threads, override=True)
    # tvm.runtime.num_threads() calls what was registered when TVM was imported.
    tvm.runtime._ffi_api.NumThreads = _num_threads

    return [*_complaints_of_version(), *_move_loaded_modules()]


def _needed() -> str:
    return f"keel.tvm needs TVM {_OLDEST[0]}.{_OLDEST[1]} or later, and this is {tvm.__version__}"


def _complaints_of_version() -> Iterator[str]:
    if tuple(map(int, re.findall(r"\d+", tvm.__version__)[:2])) < _OLDEST:
        yield f"{_needed()}; it has been installed, but is not tested"


def _move_loaded_modules() -> Iterator[str]:
    """Moves those that can be moved, and yields why others stay."""
    if left := output_of("size_t", lib.keel_tvm_move_loaded_modules):
        yield (
            f"{left} of the loaded TVM modules stay off Keel, because another runtime than the "
            "rest's gave them their barrier; load them again"
        )
    advice = "call keel.tvm.install() before the first use of a module, or build it again"
    try:
        # Looked up in TVM's runtime itself, so it is not that of a preloaded libkeel_tvm.so.
        own_launch = ctypes.CDLL("libtvm_runtime.so", os.RTLD_NOLOAD).TVMBackendParallelLaunch
        if count_modules_calling(ctypes.cast(own_launch, ctypes.c_void_p).value or 0):
            yield (
                "modules that TVM has compiled in memory and already used stay on TVM's pool, "
                f"because TVM has no way to change them; {advice}"
            )
    except (OSError, AttributeError) as error:
        yield f"Keel cannot see whether any module stays on TVM's pool ({error}); {advice}"


def _num_threads() -> int:
    return int(lib.keel_parallel_num_threads())


def _configure(mode: int, num_threads: int, cpus: Iterable[str] = ()) -> None:
    """Does as libkeel_tvm.so does, so that a program behaves the same on either route."""
    is_listed = mode in (lib.KEEL_PLACEMENT_ONE_PER_THREAD, lib.KEEL_PLACEMENT_SHARED)
    numbers = [int(cpu) for cpu in cpus] if is_listed else []
    try:
        check(lib.keel_parallel_configure(mode, num_threads, numbers, len(numbers)))
    except Error as error:
        print(f"keel: TVM's Configure is ignored: {error}", file=sys.stderr)
