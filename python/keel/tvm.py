"""Running TVM's parallel loops on Keel, with no LD_PRELOAD."""

import ctypes
import sys
from collections.abc import Iterable

import tvm

from keel._native import Error, Status, check, ffi, lib

__all__ = ["install"]


def install() -> None:
    """Sends the launches of every module that TVM builds or loads from now on to Keel.

    Modules that are already loaded stay on TVM's pool. `tvm.runtime.num_threads()` and the
    `runtime.config_threadpool` function reach Keel too. A second call changes nothing.
    """
    register = ctypes.CDLL("libtvm_ffi.so").TVMFFIEnvModRegisterContextSymbol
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
