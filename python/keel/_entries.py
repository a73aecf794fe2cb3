"""The entries into scopes, and the library's values that stand for them on one thread."""

import contextvars
import enum
from collections.abc import Callable
from types import FrameType
from typing import Any

from keel._native import Error


class Setting:
    """Something of which the library has a value for each thread."""

    def __init__(self) -> None:
        self._generator_entries: set[Entry] = set()

    def _get_for_thread(self) -> Any:
        raise NotImplementedError

    def _set_for_thread(self, value: Any, /) -> None:
        raise NotImplementedError


class State(enum.Enum):
    OPEN = enum.auto()
    # It still holds for the contexts that were copied inside the scope.
    ENDED = enum.auto()
    # It holds nowhere.
    VOID = enum.auto()


class Entry:
    """One entry into a scope. `home` stands for the thread or task that made it."""

    # The generator that owns it, and for an async one a weak reference to the generator itself.
    generator: FrameType | None = None
    async_generator: Callable[[], Any] | None = None
    # The generators' entries that it is nested in.
    outer: tuple["Entry", ...] = ()
    # It tells whether the scope ends in the context that entered it.
    token: contextvars.Token[tuple["Entry", ...]] | None = None

    def __init__(self, setting: Setting, get_value: Callable[[], object], home: "Held") -> None:
        self.setting = setting
        self.get_value = get_value
        self.home = home
        self.state = State.OPEN
        # It is dropped as the scope ends, since it may keep a pool alive.
        self.value = get_value()

    def is_inherited(self) -> bool:
        """Whether it holds for a context that lists it, when its generator is not on the stack."""
        if self.generator is None:
            return True
        # It may be waiting for a task that it made.
        generator = None if self.async_generator is None else self.async_generator()
        return generator is not None and bool(generator.ag_running)

    def can_be_changed_by(self, held: "Held") -> bool:
        return self.state is State.OPEN and (self.home is held or self.generator is not None)


class Held:
    """The entries whose values the library holds for a thread, or for the task that it is in."""

    __slots__ = ("entries", "inherited", "is_in_step", "is_right_for", "own_values", "thread_wide")

    def __init__(self, inherited: tuple[Entry, ...] = ()) -> None:
        # In a task, its caller's entries. The library has made their values the thread's own.
        self.inherited = inherited
        self.entries: dict[Setting, Entry] = {}
        # What the thread has for each of those settings outside any scope.
        self.own_values: dict[Setting, object] = {}
        # The open entries that were made outside any coroutine, generator or greenlet. They hold
        # in every context of the thread, even in one that is older than they are.
        self.thread_wide: dict[Entry, None] = {}
        # The context's list of entries, if these are known to match it.
        self.is_right_for: tuple[Entry, ...] | None = inherited
        # Asyncio is running a step, and will tell of its end.
        self.is_in_step = False

    def change(self, setting: Setting, entry: Entry | None) -> None:
        """Gives the library `entry`'s value of `setting`, or with None the thread's own."""
        if (previous := self.entries.get(setting)) is None:
            self.own_values[setting] = setting._get_for_thread()
        elif previous.can_be_changed_by(self):
            # Native code, such as threadpoolctl, may have changed it.
            previous.value = setting._get_for_thread()
        # In this order, an interrupt can lose an override but not leave one behind.
        if entry is None:
            setting._set_for_thread(self.own_values[setting])
            del self.entries[setting], self.own_values[setting]
            return
        self.entries[setting] = entry
        if entry.state is State.OPEN:
            setting._set_for_thread(entry.value)
            return
        try:
            setting._set_for_thread(entry.get_value())
        except Error:
            entry.state = State.VOID  # Its pool has been closed since.


# The home of every inherited entry. A real one would keep all of a chain of jobs alive.
_NOWHERE = Held()


def inheritable(setting: Setting, get_value: Callable[[], object]) -> Entry:
    """An entry that only contexts list, so that it lasts as long as they do."""
    entry = Entry(setting, lambda: None, _NOWHERE)
    entry.state, entry.get_value = State.ENDED, get_value
    return entry


def as_inheritable(entry: Entry) -> Entry:
    return entry if entry.home is _NOWHERE else inheritable(entry.setting, entry.get_value)
