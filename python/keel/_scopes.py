"""Which scopes are in force here, and making the library's per-thread settings agree with them.

The library has one value of a setting for each thread, but a scope belongs to a coroutine or a
generator. So Python keeps the truth: a context variable lists the entries into scopes, which suits
asyncio's tasks and greenlets, and a generator's entry counts only while the generator runs. Each
call that depends on a setting goes through `in_scope`, which first gives the library that truth.

TVM and NumPy read the library directly. For them, between calls, the thread *rests* on the open
scopes that the latest context entered on it, and asyncio's loop updates that at every step.
"""

import contextvars
import ctypes
import functools
import sys
import weakref
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any, Protocol, TypeVar

from keel._generators import is_async, owning_generator
from keel._threads import real

_T = TypeVar("_T")


class Setting(Protocol):
    """Something of which the library has a value for each thread."""

    def _get_for_thread(self) -> Any: ...
    def _set_for_thread(self, value: Any, /) -> None: ...


class Entry:
    """One entry into a scope, from the frame `caller`."""

    def __init__(self, setting: Setting, value: object, caller: FrameType) -> None:
        self.setting = setting
        self._value = value
        # A setter that is called inside the scope changes its value, for that thread alone.
        self._changed: dict[_Held | None, object] = {}
        self.home = _thread.held
        self.generator = owning_generator(caller)
        self._async_generator = _async_generator_of(self.generator)
        # The generators' entries that it is nested in.
        self.outer = _of_running_generators()
        self.is_open = True
        # A context that was copied inside the scope keeps the entry afterwards, unless it is void.
        self.is_void = False
        self._token: Any = None

    def begin(self) -> None:
        self._token = _entries.set((*_live_entries(), self))
        if self.generator is not None:
            _by_generator.setdefault(self.generator, []).append(self)
        if "asyncio" in sys.modules and sys.modules["asyncio"]._get_running_loop() is not None:
            _follow_asyncio()
        _rest(_entries.get())

    def end(self) -> None:
        self.is_open = False
        others = tuple(entry for entry in _live_entries() if entry is not self)
        try:
            if self._token is not None:
                _entries.reset(self._token)
        except ValueError:
            self.is_void = True  # The context that entered it is out of reach.
        self._token = None
        if self in (siblings := _by_generator.get(self.generator, [])):
            self.is_void = True
            siblings.remove(self)
            if not siblings:
                del _by_generator[self.generator]
        self.home.is_right_for = None
        _entries.set(others)
        _rest(others)

    def is_inherited(self) -> bool:
        """Whether it holds for a context that lists it, when its generator is not on the stack."""
        if self.generator is None:
            return True
        # It is waiting for a task that it made.
        generator = None if self._async_generator is None else self._async_generator()
        return generator is not None and bool(generator.ag_running)

    def value_for(self, held: "_Held") -> object:
        return self._changed.get(None if self.generator else held, self._value)

    def keep(self, held: "_Held", value: object) -> None:
        self._changed[None if self.generator else held] = value


class _Held:
    """The entries whose values the library holds for a thread, or for the task that it is in."""

    __slots__ = ("entries", "is_in_step", "is_right_for", "plain")

    def __init__(self) -> None:
        self.entries: dict[Setting, Entry] = {}
        # The thread's own value of each of those settings.
        self.plain: dict[Setting, object] = {}
        # The list of entries that these are known to match.
        self.is_right_for: tuple[Entry, ...] | None = ()
        # Asyncio is running a step, and will tell of its end.
        self.is_in_step = False

    def change(self, setting: Setting, entry: Entry | None) -> None:
        current = setting._get_for_thread()
        if (previous := self.entries.get(setting)) is None:
            self.plain[setting] = current
        else:
            previous.keep(self, current)
        # In this order, an interrupt can lose an override but not leave one behind.
        if entry is None:
            setting._set_for_thread(self.plain[setting])
            del self.entries[setting], self.plain[setting]
        else:
            self.entries[setting] = entry
            setting._set_for_thread(entry.value_for(self))


class _Thread(real._local):  # type: ignore[misc, name-defined]
    def __init__(self) -> None:
        self.held = _Held()


_thread = _Thread()
_entries = contextvars.ContextVar[tuple[Entry, ...]]("keel.scopes", default=())
_by_generator: dict[FrameType | None, list[Entry]] = {}


def is_settled() -> bool:
    """Whether the library has the values that are in force, so that `in_scope` is not needed."""
    return _thread.held.is_right_for is _entries.get() and not _by_generator


def in_scope(function: Callable[..., _T], *args: object) -> _T:
    """Calls `function(*args)` while the library has the values that are in force."""
    if is_settled():
        return function(*args)
    try:
        _hold(in_force())
        return apart(function, *args)
    finally:
        _rest(_entries.get())


def apart(function: Callable[..., _T], *args: object) -> _T:
    """Calls `function(*args)` outside all scopes, with the library's values as the thread's own."""
    held, token = _thread.held, _entries.set(())
    try:
        _thread.held = _Held()
        return function(*args)
    finally:
        _thread.held = held
        _entries.reset(token)


def in_force() -> list[Entry]:
    """The entries that hold for the caller, innermost last."""
    running = _of_running_generators()
    entries = [entry for entry in _live_entries() if entry not in running and entry.is_inherited()]
    # A generator is inside the scopes of whoever resumed it, even those that were entered later.
    for own in running:
        inner = (
            at for at, entry in enumerate(entries) if own in entry.outer and not entry.generator
        )
        entries.insert(next(inner, len(entries)), own)
    return entries


def _live_entries() -> list[Entry]:
    return [entry for entry in _entries.get() if not entry.is_void]


def _of_running_generators() -> list[Entry]:
    """The entries of the generators on the stack, innermost last."""
    entries: list[Entry] = []
    frame = sys._getframe() if _by_generator else None
    while frame is not None and frame.f_code is not apart.__code__:
        if frame in _by_generator:
            entries[:0] = _by_generator.get(frame, ())
        frame = frame.f_back
    return entries


def _async_generator_of(frame: FrameType | None) -> weakref.ref[Any] | None:
    if frame is None or not is_async(frame):
        return None
    prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)
    return weakref.ref(prototype(("PyFrame_GetGenerator", ctypes.pythonapi))(frame))


def _rest(entries: tuple[Entry, ...]) -> None:
    held = _thread.held
    # Nothing would take any other entry off this thread again.
    resting = [it for it in entries if it.home is held and (it.is_open or held.is_in_step)]
    _hold(resting)
    if len(resting) == len(entries):
        held.is_right_for = entries


def _hold(entries: Iterable[Entry]) -> None:
    held = _thread.held
    held.is_right_for = None
    try:
        # A finaliser or a signal handler may use scopes or close a generator in the middle of this.
        _thread.held = _Held()
        while (wanted := {it.setting: it for it in entries if not it.is_void}) != held.entries:
            for setting in held.entries | wanted:
                if wanted.get(setting) is not held.entries.get(setting):
                    held.change(setting, wanted.get(setting))
    finally:
        _thread.held = held


@functools.cache
def _follow_asyncio() -> None:
    """Wraps the method through which asyncio runs every step, since Python has no hook there."""
    handle_class = sys.modules["asyncio"].Handle
    run = handle_class._run

    @functools.wraps(run)
    def run_in_scope(handle: Any) -> None:
        held, entries = _thread.held, handle._context.get(_entries, ())
        was_in_step, held.is_in_step = held.is_in_step, True
        try:
            if held.is_right_for is not entries:
                _rest(entries)
            run(handle)
        finally:
            held.is_in_step = was_in_step
            if held.is_right_for is not _entries.get():
                _rest(_entries.get())

    handle_class._run = run_in_scope
