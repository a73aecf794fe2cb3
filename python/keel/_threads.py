"""Real threads, whatever gevent or eventlet has patched, and what Python runs on top of them."""

import ctypes
import importlib.machinery
import importlib.util
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from keel._native import Error, Status


def _unpatched_thread_module() -> Any:
    importer: Any = importlib.machinery.BuiltinImporter
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec("_thread", importer))
    importer.exec_module(module)
    return module


real = _unpatched_thread_module()


def _interpreter(which: str) -> int:
    function = ctypes.PYFUNCTYPE(ctypes.c_void_p)((f"PyInterpreterState_{which}", ctypes.pythonapi))
    return int(function())


is_main_interpreter = _interpreter("Get") == _interpreter("Main")


def check_interpreter() -> None:
    """Raises `Error` in a sub-interpreter, because every callback would enter the main one."""
    if not is_main_interpreter:
        raise Error(
            Status.UNSUPPORTED,
            "Keel cannot run Python bodies or jobs in a sub-interpreter; use the main interpreter",
        )


def is_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident


def is_threading_patched() -> bool:
    """Whether gevent or eventlet has replaced the threads and locks of `threading`."""
    return bool(threading.get_ident() != real.get_ident())


def is_in_greenlet() -> bool:
    """Whether this code runs in another greenlet than the thread's first."""
    # Another thread may be half way through importing it.
    current = getattr(sys.modules.get("greenlet"), "getcurrent", None)
    return current is not None and current().parent is not None


def uses_greenlets() -> bool:
    """Whether Python code on this thread may switch to a greenlet that exists already.

    A switch overwrites the thread's C stack, where Keel keeps what it shares with other threads. So
    such a thread must not run Python code inside a launch or a wait.
    """
    if "greenlet" not in sys.modules:
        return False
    gevent = getattr(sys.modules.get("gevent._hub_local"), "get_hub_if_exists", None)
    eventlet = getattr(sys.modules.get("eventlet.hubs"), "_threadlocal", None)
    has_hub = (gevent is not None and gevent() is not None) or hasattr(eventlet, "hub")
    return has_hub or is_threading_patched() or is_in_greenlet()


def call_on_new_thread(function: Callable[[], object]) -> bool:
    """Waits for `function` where signals and greenlets can run. False means there is no thread."""
    done = real.allocate_lock()
    done.acquire()

    def run() -> None:
        try:
            function()
        finally:
            done.release()

    try:
        real.start_new_thread(run, ())
    except RuntimeError:
        return False
    if uses_greenlets():
        while not done.acquire(timeout=0.001):
            time.sleep(0.001)
    else:
        # A signal that another thread takes does not end the sleep.
        while not done.acquire(timeout=0.05):
            pass
    return True
