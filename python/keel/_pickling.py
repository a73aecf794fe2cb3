"""How values are pickled and copied, and how other objects refuse.

A pickle is stored data. It names `restore`, this module, the value's class and each key of
`_to_pickle`, so none of those can be renamed.
"""

import copy
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from keel._native import Error, Status

_T = TypeVar("_T")


class Stored:
    """A value whose pickle has a version and named fields, apart from a user's own attributes."""

    # A class whose fields change raises its own, and goes on reading those of every lower one.
    _pickle_version: ClassVar[int] = 1
    # The attributes that `_from_pickle` sets.
    _not_pickled: ClassVar[tuple[str, ...]] = ()
    # Takes the fields as keywords, and sets up an instance on which no `__init__` has run.
    _from_pickle: ClassVar[Callable[..., None]]

    def _to_pickle(self) -> dict[str, Any]:
        raise NotImplementedError

    def __reduce__(self) -> tuple[Any, ...]:
        # The fields are arguments and not state, so that a value in a cycle can already be hashed.
        return restore, (type(self), self._pickle_version, self._to_pickle()), _users_state(self)


class Record(Stored):
    """A frozen dataclass, stored by the names of its fields. A new field needs a default."""

    _dataclass: ClassVar[Any]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if Record in cls.__bases__:
            cls._not_pickled = tuple(cls.__annotations__)
            cls._dataclass = cls

    def _to_pickle(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._not_pickled}

    def _from_pickle(self, **fields: Any) -> None:
        # A subclass may keep the fields in slots.
        for name, field in vars(self._dataclass(**fields)).items():
            object.__setattr__(self, name, field)


def restore(cls: type[Stored], version: object, fields: Any = None, *later: object) -> Stored:
    """What a pickle calls. `later` lets a newer format add arguments and still be told apart."""
    name, newest = cls.__name__, cls._pickle_version
    if type(version) is not int or not 1 <= version <= newest:
        raise Error(
            Status.UNSUPPORTED,
            f"the pickled {name} has version {version!r}, and this Keel reads up to version "
            f"{newest}; load it with the Keel that wrote it, or a later one",
        )
    value = object.__new__(cls)
    try:
        value._from_pickle(*later, **fields)
    except (Error, AttributeError, LookupError, OverflowError, TypeError, ValueError) as cause:
        if isinstance(cause, Error) and cause.status == Status.SYSTEM:
            raise  # Memory is short, which says nothing about the pickle.
        message = f"the pickled {name} is damaged, or from a later Keel: {cause}"
        raise Error(Status.ARGUMENT, message) from cause
    return value


def refusing(reason: str, *, unless_closed: bool = False) -> Callable[[Any], object]:
    """A `__getstate__` that raises `TypeError` with `reason`: why, and what to send instead.

    It stops `copy.copy` too, unless the class has a `__copy__`. `unless_closed` lets a closed
    `Handle` through, since that holds nothing.
    """

    def refuse(self: Any) -> object:
        if unless_closed and self._owned is None:
            return object.__getstate__(self)
        raise TypeError(f"cannot pickle this {type(self).__name__}: {reason}")

    return refuse


def second_reference(original: _T) -> _T:
    """A `__copy__` that shares what the library holds, which lives until both have let go."""
    return with_attributes_of(original, object.__new__(type(original)))


def with_attributes_of(original: object, copied: _T) -> _T:
    """`copied`, with those attributes of `original` that it lacks."""
    add_attributes(copied, object.__getstate__(original))
    return copied


def deep_copy_attributes(original: Stored, copied: Stored, memo: dict[int, Any]) -> None:
    """Ends a `__deepcopy__`, by doing for a user's attributes what `copy` would."""
    memo[id(original)] = copied
    if (state := copy.deepcopy(_users_state(original), memo)) is None:
        return
    if hasattr(copied, "__setstate__"):
        copied.__setstate__(state)
    else:
        add_attributes(copied, state)


def add_attributes(value: object, state: Any) -> None:
    """Sets what `value` lacks from a result of `object.__getstate__`, even if it is frozen."""
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    for name, attribute in (attributes or {}).items():
        vars(value).setdefault(name, attribute)
    for name, attribute in slots.items():
        object.__setattr__(value, name, attribute)


def _users_state(value: Stored) -> object:
    """The value's `__getstate__`, which a subclass may replace, without Keel's attributes."""

    def strip(part: object) -> object:
        if type(part) is not dict:
            return part
        return {name: item for name, item in part.items() if name not in value._not_pickled}

    state = value.__getstate__()
    return tuple(map(strip, state)) if type(state) is tuple else strip(state)
