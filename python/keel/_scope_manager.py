"""The context manager and decorator behind every scope."""

import contextlib
import functools
import inspect
import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from typing import Any, TypeVar, cast

from keel._pickling import refusing, second_reference
from keel._scopes import Entry, Setting, in_force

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
        self._open: set[Entry] = set()

    def __enter__(self) -> None:
        entry = Entry(self._setting, self._get_value(), sys._getframe())
        try:
            self._open.add(entry)
            entry.begin()
        except BaseException:
            self._end(entry)
            raise

    def __exit__(self, *_: object) -> None:
        if entries := [entry for entry in in_force() if entry in self._open]:
            self._end(entries[-1])
        # It was entered in another task or thread, and there is no doubt which entry is meant.
        elif len(entries := list(self._open)) == 1:
            self._end(entries[0])

    def _end(self, entry: Entry) -> None:
        self._open.discard(entry)
        entry.end()

    def __call__(self, function: _Function) -> _Function:
        """Has the scope cover all of `function`'s run, even if it awaits or yields."""

        def plain(*args: Any, **kwargs: Any) -> Any:
            with self:
                result = function(*args, **kwargs)
            # Another decorator may have hidden that it is a coroutine function.
            return self._await(result) if inspect.iscoroutine(result) else result

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            return await self._await(function(*args, **kwargs))

        def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            with self:
                return (yield from function(*args, **kwargs))

        async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
            with self:
                inner = function(*args, **kwargs)
                step = inner.asend(None)
                with contextlib.suppress(StopAsyncIteration):
                    while True:
                        item = await step
                        try:
                            step = inner.asend((yield item))
                        except BaseException as error:
                            step = inner.athrow(error)

        wrapper: Callable[..., Any] = plain
        if inspect.iscoroutinefunction(function):
            wrapper = coroutine
        elif inspect.isgeneratorfunction(function):
            wrapper = generator
        elif inspect.isasyncgenfunction(function):
            wrapper = async_generator
        return cast(_Function, functools.wraps(function)(wrapper))

    async def _await(self, awaitable: Awaitable[Any]) -> Any:
        with self:
            return await awaitable
