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
_AnyFunction = Callable[..., Any]
_NewScope = Callable[[], "ScopeManager"]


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
        self._open: dict[Entry, tuple[int, types.CodeType]] = {}
        # The functions that have entered it.
        self._callers: set[types.CodeType] = set()

    def __enter__(self) -> None:
        entry, caller = _scopes.new_entry(self._setting, self._get_value), sys._getframe(1)
        try:
            self._open[entry] = id(caller), caller.f_code
            self._callers.add(caller.f_code)
            _scopes.begin(entry, caller)
        except BaseException:
            self._end(entry)
            raise

    def __exit__(self, *_: object) -> None:
        entry = None
        try:
            self._end(entry := self._entry_of(sys._getframe(1)))
        except BaseException:
            # An interrupt must not leave the override behind.
            self._end(entry or self._entry_of(sys._getframe(1)))
            raise

    def _entry_of(self, caller: types.FrameType) -> Entry | None:
        """The open entry that `caller` means to end."""
        if len(self._open) <= 1:
            return next(iter(self._open.copy()), None)
        run = id(caller), caller.f_code
        in_force = [entry for entry in _scopes.in_force() if entry in self._open]
        own = [entry for entry in in_force if self._open.get(entry) == run]
        # The searches below take longer, when many tasks share the scope.
        if not own and caller.f_code in self._callers:
            own = [entry for entry, its_run in self._open.copy().items() if its_run == run]
        return next(reversed(own or in_force or self._left_open_by_generators()), None)

    def _left_open_by_generators(self) -> list[Entry]:
        """The entries that a generator owns but did not enter with its own `with`."""
        return [
            entry
            for entry, (_, code) in self._open.copy().items()
            if entry.generator is not None and entry.generator.f_code is not code
        ]

    def _end(self, entry: Entry | None) -> None:
        if entry is not None:
            _scopes.end(entry)
            self._open.pop(entry, None)

    def __call__(self, function: _Function) -> _Function:
        """Has the scope cover all of `function`'s run, even if it awaits or yields."""
        scope = functools.partial(ScopeManager, self._setting, self._get_value)
        if inspect.iscoroutinefunction(function):
            around = _around_coroutine
        elif inspect.isasyncgenfunction(function):
            around = _around_async_generator
        elif inspect.isgeneratorfunction(function):
            around = _around_generator
        else:
            around = _around_call
        return cast(_Function, functools.wraps(function)(around(scope, function)))


def _around_call(scope: _NewScope, function: _AnyFunction) -> _AnyFunction:
    # Another decorator may have hidden what sort of function it is.
    original = inspect.unwrap(function)
    yields = inspect.isgeneratorfunction(original) or inspect.isasyncgenfunction(original)

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with scope():
            result = function(*args, **kwargs)
        if inspect.iscoroutine(result):
            return _around_coroutine(scope, lambda: result)()
        # A wrapper closes its generator, so nothing else may refer to that, as a cache would.
        if not yields or sys.getrefcount(result) > 2:
            return result
        if inspect.isasyncgen(result):
            return _around_async_generator(scope, lambda: result)()
        # One that has been started expects a value, which a new wrapper could not take.
        if inspect.isgenerator(result) and not result.gi_suspended:
            around = _around_generator(scope, lambda: result)
            return (types.coroutine(around) if inspect.isawaitable(result) else around)()
        return result

    return wrapper


def _around_coroutine(scope: _NewScope, function: _AnyFunction) -> _AnyFunction:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        with scope():
            return await function(*args, **kwargs)

    return wrapper


def _around_generator(scope: _NewScope, function: _AnyFunction) -> _AnyFunction:
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with scope():
            return (yield from function(*args, **kwargs))

    flags = getattr(getattr(function, "__code__", None), "co_flags", 0)
    return types.coroutine(wrapper) if flags & inspect.CO_ITERABLE_COROUTINE else wrapper


def _around_async_generator(scope: _NewScope, function: _AnyFunction) -> _AnyFunction:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        with scope(), contextlib.suppress(StopAsyncIteration):
            inner = function(*args, **kwargs)
            step = _first_step(inner)
            while True:
                item = await step
                try:
                    step = inner.asend((yield item))
                except BaseException as error:
                    step = inner.athrow(error)

    return wrapper


def _first_step(generator: AsyncGenerator[Any, Any]) -> Awaitable[Any]:
    """Keeps the event loop from hearing of `generator`, so that only its wrapper closes it."""
    hooks = sys.get_asyncgen_hooks()
    try:
        sys.set_asyncgen_hooks(None, lambda _: None)
        return generator.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
