"""The context manager and decorator behind every scope."""

import contextlib
import functools
import inspect
import sys
import types
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from typing import Any, TypeVar, cast

from keel import _scopes
from keel._entries import Entry, Setting
from keel._pickling import refusing, second_reference

_Function = TypeVar("_Function", bound=Callable[..., Any])


class ScopeManager(contextlib.ContextDecorator):
    """Gives `setting` the value that `get_value` returns on each entry, until the matching exit."""

    __getstate__ = refusing(
        "it changes a setting of this process. Send the value, and make the scope there"
    )
    __copy__ = second_reference

    def __init__(self, setting: Setting, get_value: Callable[[], object]) -> None:
        self._setting = setting
        self._get_value = get_value
        # Each with the run of a function that entered it.
        self._open: dict[Entry, object] = {}

    def __enter__(self) -> None:
        entry, caller = _scopes.new_entry(self._setting, self._get_value), sys._getframe(1)
        try:
            self._open[entry] = id(caller), caller.f_code
            _scopes.begin(entry, caller)
        except BaseException:
            self._end(entry)
            raise

    def __exit__(self, *_: object) -> None:
        entries = list(opened := self._open.copy())
        if len(entries) > 1:
            caller = sys._getframe(1)
            entries = [entry for entry in opened if opened[entry] == (id(caller), caller.f_code)]
            entries = entries or [entry for entry in _scopes.in_force() if entry in opened]
        if entries:
            self._end(entries[-1])

    def _end(self, entry: Entry) -> None:
        try:
            _scopes.end(entry)
        except BaseException:
            _scopes.end(entry)  # An interrupt must not leave the override behind.
            raise
        finally:
            self._open.pop(entry, None)

    def __call__(self, function: _Function) -> _Function:
        """Has the scope cover all of `function`'s run, even if it awaits or yields."""
        scope = functools.partial(ScopeManager, self._setting, self._get_value)

        def plain(*args: Any, **kwargs: Any) -> Any:
            with scope():
                result = function(*args, **kwargs)
            # Another decorator may have hidden that it is a coroutine function.
            return awaited(result) if inspect.iscoroutine(result) else result

        async def awaited(awaitable: Awaitable[Any]) -> Any:
            with scope():
                return await awaitable

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            return await awaited(function(*args, **kwargs))

        def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            with scope():
                return (yield from function(*args, **kwargs))

        async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
            with scope(), contextlib.suppress(StopAsyncIteration):
                inner = function(*args, **kwargs)
                step = _first_step(inner)
                while True:
                    item = await step
                    try:
                        step = inner.asend((yield item))
                    except BaseException as error:
                        step = inner.athrow(error)

        wrapper: Callable[..., Any] = plain
        if inspect.iscoroutinefunction(function):
            wrapper = coroutine
        elif inspect.isasyncgenfunction(function):
            wrapper = async_generator
        elif inspect.isgeneratorfunction(function):
            flags = getattr(getattr(function, "__code__", None), "co_flags", 0)
            is_awaitable = flags & inspect.CO_ITERABLE_COROUTINE
            wrapper = types.coroutine(generator) if is_awaitable else generator
        return cast(_Function, functools.wraps(function)(wrapper))


def _first_step(generator: AsyncGenerator[Any, Any]) -> Awaitable[Any]:
    """Keeps the event loop from hearing of `generator`, so that only its wrapper closes it."""
    hooks = sys.get_asyncgen_hooks()
    try:
        sys.set_asyncgen_hooks(None, lambda _: None)
        return generator.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
