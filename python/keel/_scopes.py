"""Which scopes are in force here, and making the library's per-thread settings agree with them.

The library has one value of a setting for each thread, but a scope belongs to a coroutine or a
generator. So Python keeps the truth: a context variable lists the entries into scopes, which suits
asyncio's tasks and greenlets, and a generator's entry counts only while the generator runs. Each
call that depends on a setting goes through `in_scope`, which first gives the library that truth.

TVM and NumPy read the library directly. For them, between calls, the thread *rests* on the open
scopes that the latest context entered on it, and asyncio's loop updates that at every step.
"""

import contextvars
import functools
import sys
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any, TypeVar

from keel._entries import Entry, Held, Setting, State, as_inheritable, inheritable
from keel._generators import async_generator_of, has_event_loop, owning_generator
from keel._threads import is_in_greenlet, real

_T = TypeVar("_T")


class _Thread(real._local):  # type: ignore[misc, name-defined]
    def __init__(self) -> None:
        self.held = Held()


_thread = _Thread()
_entries = contextvars.ContextVar[tuple[Entry, ...]]("keel.scopes", default=())
_is_postponed_body = contextvars.ContextVar("keel.is_postponed_body", default=False)
_by_generator: dict[FrameType, list[Entry]] = {}


def new_entry(setting: Setting, get_value: Callable[[], object]) -> Entry:
    return Entry(setting, get_value, _thread.held)


def begin(entry: Entry, caller: FrameType) -> None:
    """Puts `entry` in force, for the thread, coroutine or generator of the frame `caller`."""
    entry.outer = tuple(_of_running_generators())
    if (generator := owning_generator(caller)) is not None:
        entry.generator, entry.async_generator = generator, async_generator_of(generator)
        entry.setting._generator_entries.add(entry)
        _by_generator.setdefault(generator, []).append(entry)
    elif not has_event_loop() and not is_in_greenlet():
        entry.home.thread_wide[entry] = None
    entry.token = _entries.set(_with(entry))
    # Another thread may be half way through importing it.
    if has_event_loop() and hasattr(sys.modules.get("asyncio"), "Handle"):
        _follow_asyncio()
    _rest(_entries.get())


def end(entry: Entry) -> None:
    """Undoes `begin`, or as much of it as was done. An interrupt can have it called again."""
    entries = _entries.get()
    is_at_home = entry.generator is None and _was_made_here(entry)
    _retire(entry, State.ENDED if is_at_home else State.VOID)
    if is_at_home and entry in entries:
        # An inner scope whose exit was lost, as to an interrupt, ends with this one.
        for inner in entries[entries.index(entry) + 1 :]:
            if inner.setting is entry.setting and inner.generator is None:
                _retire(inner, State.VOID)
    _entries.set(tuple(it for it in entries if it is not entry and it.state is not State.VOID))
    _rest(_entries.get())


def assign(setting: Setting, value: object) -> Any:
    """Changes the innermost scope's value, or else the thread's, and returns the previous one."""

    def swap(new: object) -> Any:
        previous = setting._get_for_thread()
        setting._set_for_thread(new)
        return previous

    def try_out() -> Any:
        swap(previous := swap(value))  # The library refuses a bad value.
        return previous

    entry = None if is_settled(setting) and not _thread.held.entries else _innermost(setting)
    if not _is_postponed_body.get() and (entry is None or _is_callers_own(entry)):
        previous = in_scope(swap, value)
        if entry is not None:
            entry.value, entry.get_value = value, lambda: value
        else:
            _replace_inherited(setting, value)
        return previous
    # The scope or the thread is not this code's to change, so the value lives in its context.
    previous = in_scope(try_out)
    entry = new_entry(setting, lambda: value)
    entry.state, entry.outer = State.ENDED, tuple(_of_running_generators())
    _entries.set(_with(entry))
    _rest(_entries.get())
    return previous


def _replace_inherited(setting: Setting, value: object) -> None:
    """Lets later copies of a task's context see what it set in place of its caller's value."""
    held = _thread.held
    for old in held.inherited:
        if old.setting is setting:
            new = inheritable(setting, lambda: value)
            held.inherited = tuple(new if it is old else it for it in held.inherited)
            _entries.set(tuple(new if it is old else it for it in _entries.get()))


def is_settled(setting: Setting | None = None) -> bool:
    """Whether the library has the value that is in force, of one setting or of all."""
    generators = _by_generator if setting is None else setting._generator_entries
    return _thread.held.is_right_for is _entries.get() and not generators


def in_scope(function: Callable[..., _T], *args: object) -> _T:
    """Calls `function(*args)` while the library has the values that are in force."""
    if is_settled():
        return function(*args)
    try:
        _hold(in_force())
        return apart((), function, *args)
    finally:
        _rest(_entries.get())


def apart(inherited: tuple[Entry, ...], function: Callable[..., _T], *args: object) -> _T:
    """Calls `function(*args)` outside all scopes, with the library's values as the thread's own.

    The `inherited` entries hold wherever else a copy of its context is taken.
    """
    outer, token = _thread.held, _entries.set(inherited)
    try:
        _thread.held = Held(inherited)
        return function(*args)
    finally:
        try:
            if _thread.held.entries:
                _hold(())
        finally:
            _thread.held = outer
            _entries.reset(token)


def to_inherit() -> tuple[Entry, ...]:
    """The innermost entry of each setting as it is now, for a task or a job to take to `apart`."""
    entries = (*_thread.held.inherited, *in_force())
    return tuple(map(as_inheritable, {it.setting: it for it in entries}.values()))


def as_postponed_body(function: Callable[..., object], *args: object) -> None:
    """Calls `function(*args)` so that what it sets ends with it, although it is in no task."""
    context = contextvars.copy_context()
    context.run(_is_postponed_body.set, True)
    context.run(function, *args)


def in_force() -> list[Entry]:
    """The entries that hold for the caller, innermost last."""
    running = _of_running_generators()
    others = (it for it in _listed(_entries.get()) if it.is_inherited())
    entries = [it for it in others if it.generator is None or it not in running]
    # A generator is inside the scopes of whoever resumed it, even those that were entered later.
    for own in running:
        inner = (at for at, it in enumerate(entries) if own in it.outer and it.generator is None)
        entries.insert(next(inner, len(entries)), own)
    return entries


def _innermost(setting: Setting) -> Entry | None:
    return next((entry for entry in reversed(in_force()) if entry.setting is setting), None)


def _listed(entries: tuple[Entry, ...]) -> list[Entry]:
    """A context's `entries`, after the thread's that it lacks."""
    lacking, inherited = _thread.held.thread_wide.copy(), _thread.held.inherited
    for entry in entries:
        lacking.pop(entry, None)
    return [it for it in (*lacking, *entries) if it.state is not State.VOID and it not in inherited]


def _with(new: Entry) -> tuple[Entry, ...]:
    """The context's entries and `new`, without those that can no longer matter."""
    entries = [entry for entry in _entries.get() if entry.state is not State.VOID]
    rivals = [entry for entry in entries if entry.setting is new.setting]
    # Nothing takes an ended entry out of this context, so the last one hides the others for good.
    hidden = [entry for entry in rivals if entry.state is State.ENDED][:-1]
    if new.generator is not None:
        # A plain generator's entry is listed only to rest on the thread, which the latest does.
        hidden += [it for it in rivals if it.generator is not None and it.async_generator is None]
    return (*(entry for entry in entries if entry not in hidden), new)


def _is_callers_own(entry: Entry) -> bool:
    """Whether the caller is inside the open scope itself, and not in a task that was made there."""
    held = _thread.held
    if not entry.can_be_changed_by(held):
        return False
    return entry.generator is not None or entry in held.thread_wide or _was_made_here(entry)


def _was_made_here(entry: Entry) -> bool:
    """Whether this is the context that made `entry`. Only a token can tell, and only once."""
    entries = _entries.get()
    try:
        _entries.reset(entry.token)  # type: ignore[arg-type]
    except (RuntimeError, TypeError, ValueError):  # Used already, missing, or another context's.
        return False
    else:
        entry.token = _entries.set(entries)
        return True
    finally:
        _entries.set(entries)  # An interrupt must not leave the reset in place.


def _retire(entry: Entry, state: State) -> None:
    entry.state, entry.value, entry.token = state, None, None
    entry.home.is_right_for = None
    entry.home.thread_wide.pop(entry, None)
    if entry.generator is not None:
        entry.setting._generator_entries.discard(entry)
        if siblings := [it for it in _by_generator.pop(entry.generator, ()) if it is not entry]:
            _by_generator[entry.generator] = siblings


def _of_running_generators() -> list[Entry]:
    """The entries of the generators on the stack, innermost last."""
    entries: list[Entry] = []
    frame = sys._getframe() if _by_generator else None
    while frame is not None and frame.f_code is not apart.__code__:
        if frame in _by_generator:
            entries[:0] = _by_generator.get(frame, ())
        frame = frame.f_back
    return entries


def _rest(entries: tuple[Entry, ...]) -> None:
    held, listed = _thread.held, _listed(entries)
    # Nothing would take any other entry off this thread again.
    resting = [
        it for it in listed if it.home is held and (it.state is State.OPEN or held.is_in_step)
    ]
    _hold(resting)
    if len(resting) == len(listed):
        held.is_right_for = entries


def _hold(entries: Iterable[Entry]) -> None:
    held = _thread.held
    held.is_right_for = None
    try:
        # A finaliser or a signal handler may use scopes or close a generator in the middle of this.
        _thread.held = Held()
        while held.entries != (
            wanted := {entry.setting: entry for entry in entries if entry.state is not State.VOID}
        ):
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
