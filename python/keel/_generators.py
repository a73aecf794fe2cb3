"""Telling whether a scope is entered by a generator for itself."""

import inspect
from types import FrameType

_GENERATOR = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
# These enter a context manager for their caller.
_ENTERING_FUNCTIONS = {"__enter__", "__aenter__", "enter_context", "enter_async_context"}
# These run a generator up to its `yield` to set something up, as a fixture.
_FIXTURE_PACKAGES = {"_pytest", "behave", "pluggy", "pytest_asyncio"}


def owning_generator(caller: FrameType) -> FrameType | None:
    """The frame of the generator that owns a scope which `caller` enters, if there is one.

    A generator that serves as a context manager owns nothing: its scope is meant for the block.
    """
    owner = None
    frame: FrameType | None = caller
    while frame is not None:
        if frame.f_code.co_flags & _GENERATOR:
            owner = owner or frame
        elif frame.f_code.co_name in _ENTERING_FUNCTIONS:
            owner = None
        else:
            return None if owner is None or _sets_up_fixtures(frame) else owner
        frame = frame.f_back
    return owner


def is_async(generator: FrameType) -> bool:
    return bool(generator.f_code.co_flags & inspect.CO_ASYNC_GENERATOR)


def _sets_up_fixtures(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] in _FIXTURE_PACKAGES
