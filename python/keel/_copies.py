"""Asks a user's class about copies of an object, to learn what its attributes do not show."""

import copy
import sys
import types
from collections.abc import Callable
from typing import Any

from keel import _objects
from keel._pickling import add_attributes

_BUILT_IN = {int, float, complex, str, bytes, tuple, frozenset, list, dict, set}


def equality_sees_more(value: Any) -> bool:
    """Whether its `==` tells it from an object with the same contents, or cannot be asked."""
    if _compares_contents(type(value).__eq__):
        return False
    try:
        sharing, apart = _copy(value, lambda item: item), _copy(value, _renewed)
    except Exception:
        return True
    # With a NaN or an array in it, it may not even equal itself.
    with_itself = _answer(value, value)
    if _answer(sharing, value) is not with_itself:
        return True
    return with_itself is True and _answer(apart, value) is False


def recomputed(value: Any, name: str) -> tuple[object, object]:
    """A copy that has cached nothing, and what its `cached_property` of that name gives."""
    blank = _copy(value, lambda item: item)
    for cached in _objects.cached_properties(value):
        vars(blank).pop(cached, None)
    return blank, getattr(blank, name)


def _compares_contents(method: Any) -> bool:
    """Whether this `__eq__` is a native base's, or one that `dataclasses` wrote."""
    if isinstance(method, types.FunctionType):
        # From Python 3.13, a dataclass with a NaN or an array equals itself but no copy.
        return method.__code__.co_qualname == "__create_fn__.<locals>.__eq__"
    return isinstance(method, types.WrapperDescriptorType)


def _copy(value: Any, convert: Callable[[Any], object]) -> Any:
    """Avoids `copy.copy` where it can, since a class may make that lose state or copy nothing."""
    kind = type(value)
    base: Any = _objects.native_base(kind)
    if hasattr(kind, "__del__"):
        raise TypeError("a copy would release what the original owns")
    if base is object:
        made = object.__new__(kind)
    elif base in _BUILT_IN:
        made = base.__new__(kind, value)
        if base in (list, dict, set):
            base.__init__(made, value)
    elif (made := copy.copy(value)) is value:
        raise TypeError("it is its own copy")
    state: Any = object.__getstate__(value)
    parts = state if isinstance(state, tuple) else (state, None)
    converted = [{name: convert(item) for name, item in (part or {}).items()} for part in parts]
    add_attributes(made, tuple(converted))
    return made


def _renewed(item: Any) -> object:
    """Another container with the same items, which shows up an `==` that compares it with `is`."""
    array = getattr(sys.modules.get("numpy"), "ndarray", None)
    if type(item) not in (list, dict, set, bytearray, array):
        return item
    renewed = item.view() if type(item) is array else item.copy()
    # An array of one NaN equals no other.
    return item if _answer(renewed, item) is False else renewed


def _answer(a: object, b: object) -> bool | type[Exception]:
    try:
        return bool(a == b)
    except Exception as error:
        return type(error)
