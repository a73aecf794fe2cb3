"""Telling whether a scope is entered by a generator for itself."""

import ctypes
import inspect
import sys
import weakref
from types import CodeType, FrameType
from typing import Any

_GENERATOR = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
# These enter a context manager for their caller.
_ENTERING_FUNCTIONS = {"__enter__", "__aenter__", "enter_context", "enter_async_context"}
# These run a generator up to its `yield` to set something up, as a fixture.
_FIXTURE_PACKAGES = {"_pytest", "behave", "pluggy", "pytest_asyncio"}

_generator_of_frame = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)(
    ("PyFrame_GetGenerator", ctypes.pythonapi)
)


def has_event_loop() -> bool:
    """Whether any library's event loop is running on this thread. Each installs this hook."""
    return sys.get_asyncgen_hooks().firstiter is not None


def owning_generator(caller: FrameType) -> FrameType | None:
    """The frame of the generator that owns a scope which `caller` enters, if there is one.

    A generator that serves as a context manager owns nothing: its scope is meant for the block.
    Without an event loop to give it a context, a coroutine counts as a generator.
    """
    suspends = _GENERATOR if has_event_loop() else _GENERATOR | inspect.CO_COROUTINE
    owner = None
    frame: FrameType | None = caller
    while frame is not None:
        code = frame.f_code
        if code.co_name in _ENTERING_FUNCTIONS:
            owner = None
        elif not code.co_flags & suspends:
            if owner is not None or not _is_helper(code):
                return None if owner is None or _sets_up_fixtures(frame) else owner
        elif owner is None and code.co_name != "<genexpr>":
            owner = frame
        frame = frame.f_back
    return owner


def async_generator_of(frame: FrameType) -> weakref.ref[Any] | None:
    is_async = frame.f_code.co_flags & inspect.CO_ASYNC_GENERATOR
    return weakref.ref(_generator_of_frame(frame)) if is_async else None


def _is_helper(code: CodeType) -> bool:
    """A plain function with no `with` and no `try` leaves a scope open for its own caller."""
    return not code.co_exceptiontable and not code.co_flags & inspect.CO_COROUTINE


def _sets_up_fixtures(frame: FrameType) -> bool:
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return package in _FIXTURE_PACKAGES or (
        package == "anyio" and "fixture" in frame.f_code.co_name
    )
