"""Settings with per-thread overrides, which hold any Python object.

Keel lets go of values on any thread, even after the interpreter has gone. So it never gets an
object, only a ticket into a table that the `Config` owns, and it queues the tickets that it has
finished with. No Python runs on Keel's behalf, and the collector sees cycles through a `Config`.
"""

import contextlib
import enum
import gc
import itertools
import weakref
from collections.abc import Callable
from typing import Any, Final, Generic, ParamSpec, Self, TypeVar

from keel._cache_key import CacheKey as CacheKey
from keel._cache_key import cache_key as cache_key
from keel._cache_key import mark, mark_like
from keel._entries import Setting
from keel._native import c_text, check, ffi, lib, output_of, owned
from keel._pickling import refusing, second_reference
from keel._scope_manager import ScopeManager
from keel._scopes import apart, assign, in_scope, is_settled
from keel._threads import uses_greenlets

_T = TypeVar("_T")
_Result = TypeVar("_Result")
_Arguments = ParamSpec("_Arguments")

_VALUE = ffi.typeof("keel_config_value *")
_POINTER = ffi.typeof("void *")
_OBJECT = lib.KEEL_CONFIG_TYPE_OBJECT


class Unset(enum.Enum):
    """The type of `keel.unset`, which means no override. It differs from every value."""

    unset = enum.auto()

    def __repr__(self) -> str:
        return "keel.unset"

    __str__ = __repr__


unset: Final = Unset.unset


class Config(Setting, Generic[_T]):
    """A setting with one global value and at most one override in each thread.

    Keel's launches and loops see their caller's overrides; a new thread has none. The name is only
    a label.
    """

    __getstate__ = refusing(
        "its values belong to this process. Send its .value, or import the Config there"
    )

    def __init__(self, name: str, value: _T, *, in_cache_key: bool = False) -> None:
        """With `in_cache_key`, its name and value are part of `cache_key()` while it lives."""
        Setting.__init__(self)
        self._name = name
        self._objects: dict[Any, _T] = {}
        self._tickets = itertools.count(1)
        options = ffi.new("keel_config_options *", {"flags": lib.KEEL_CONFIG_QUEUE_RELEASES})
        options.size = ffi.sizeof(options[0])
        inputs = c_text(name, "name"), self._lend(value), options
        cell = output_of("keel_config *", lib.keel_config_new, *inputs)
        self._cell = owned(cell, lib.keel_config_free)
        _watch(self)
        if in_cache_key:
            mark(self)

    @property
    def name(self) -> str:
        """The name that it was made with."""
        return self._name

    @property
    def value(self) -> _T:
        """The caller's override if it has one, otherwise the global value."""
        try:
            if is_settled(self):
                return self._objects[lib.keel_config_get_object(self._cell)]
        except KeyError:
            pass  # Another thread replaced it in between.
        value: _T = in_scope(self._read, lib.keel_config_get)
        return value

    def get_global(self) -> _T:
        """The global value, whatever the overrides."""
        value: _T = self._read(lib.keel_config_get_global)
        return value

    def set_global(self, value: _T) -> None:
        """Replaces the global value. Overrides keep winning."""
        check(lib.keel_config_set_global(self._cell, self._lend(value)))
        self._drop_released()

    def get_local(self) -> _T | Unset:
        """The caller's override, or `unset`."""
        return in_scope(self._get_for_thread)

    def set_local(self, value: _T | Unset) -> None:
        """Sets the override of the open scope, or else the thread's; `unset` removes it."""
        assign(self, value)
        self._drop_released()

    def swap_local(self, value: _T | Unset) -> _T | Unset:
        """`set_local` that returns the previous override, or `unset`."""
        previous: _T | Unset = assign(self, value)
        return previous

    def scope(self, value: _T | Unset) -> "Scope[_T]":
        """An override for a `with` block or a decorated function."""
        return Scope(self, value)

    def __copy__(self) -> Self:
        # It is the same setting, and may outlive the original.
        copied = second_reference(self)
        _watch(copied)
        mark_like(self, copied)
        return copied

    def __bool__(self) -> bool:
        raise TypeError(f"a Config has no truth value; test the .value of {self._name!r}")

    def __repr__(self) -> str:
        return f"<keel.Config {self._name!r}>"

    def _get_for_thread(self) -> _T | Unset:
        value: _T | Unset = self._read(lib.keel_config_get_local)
        return value

    def _set_for_thread(self, value: _T | Unset) -> None:
        given = ffi.new(_VALUE) if value is unset else self._lend(value)
        check(lib.keel_config_set_local(self._cell, given))
        self._drop_released()

    def _lend(self, value: _T) -> Any:
        given = ffi.new(_VALUE)
        given.type = _OBJECT
        given.object = ticket = ffi.cast(_POINTER, next(self._tickets))
        self._objects[ticket] = value
        return given

    def _read(self, get: Callable[[Any, Any], int]) -> Any:
        held = ffi.new(_VALUE)
        try:
            check(get(self._cell, held))
            return self._objects[held.object] if held.type == _OBJECT else unset
        finally:
            lib.keel_config_value_clear(held)

    def _drop_released(self) -> None:
        while ticket := lib.keel_config_next_released(self._cell):
            del self._objects[ticket]


class Scope(ScopeManager, Generic[_T]):
    """Sets an override on entry and puts back the previous one, or its absence, on any exit.

    It belongs to the thread, coroutine or generator that entered it. It may be entered again while
    it is open, and by several of those at once.
    """

    def __init__(self, config: Config[_T], value: _T | Unset) -> None:
        super().__init__(config, lambda: value)


class Overrides:
    """All of the calling thread's overrides at this moment, for an executor of your own."""

    __getstate__ = refusing(
        "they belong to this process's Configs. Send each .value, and call scope() there"
    )
    __copy__ = second_reference

    def __init__(self) -> None:
        captured = in_scope(output_of, "keel_config_overrides *", lib.keel_config_overrides_new)
        self._captured = owned(captured, lib.keel_config_overrides_free)

    def run(
        self,
        function: Callable[_Arguments, _Result],
        /,
        *args: _Arguments.args,
        **kwargs: _Arguments.kwargs,
    ) -> _Result:
        """Calls `function` with these as the thread's only overrides."""
        if not uses_greenlets():
            result: _Result = in_scope(self._apply, lambda: function(*args, **kwargs))
            return result
        # The function may switch away, and other greenlets must not find them on the thread.
        with contextlib.ExitStack() as stack:
            for scope in in_scope(self._apply, _scopes_of_all_overrides):
                stack.enter_context(scope)
            return function(*args, **kwargs)

    def _apply(self, function: Callable[[], _Result]) -> _Result:
        scope = ffi.new("keel_config_scope **")
        try:
            check(lib.keel_config_overrides_apply(self._captured, scope))
            return apart((), function)
        finally:
            lib.keel_config_scope_free(scope[0])


# A WeakSet cannot be copied while another thread adds to it.
_watched: dict[weakref.ref[Config[Any]], None] = {}


def _all_configs() -> list[Config[Any]]:
    """One for each setting: the original, or once that is freed its oldest copy."""
    by_cell: dict[int, Config[Any]] = {}
    for reference in _watched.copy():
        if (config := reference()) is not None:
            by_cell.setdefault(id(config._cell), config)
    return list(by_cell.values())


def _scopes_of_all_overrides() -> list[Scope[Any]]:
    return [config.scope(config.get_local()) for config in _all_configs()]


def _watch(config: Config[Any]) -> None:
    _watched[weakref.ref(config, _watched.pop)] = None
    if _before_full_collection not in gc.callbacks:
        gc.callbacks.append(_before_full_collection)


def _before_full_collection(phase: str, info: dict[str, int]) -> None:
    """Drops what was let go with no write to follow, such as an ended thread's overrides."""
    if phase == "start" and info["generation"] == 2:
        for config in _all_configs():
            if len(config._objects) > 1:
                config._drop_released()
