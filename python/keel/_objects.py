"""Finds out what a Python object holds, and where its class comes from."""

import dis
import functools
import sys
import types
from typing import Any

# Bits of `type.__flags__`. A class statement sets the second, and neither of the first.
_SEALED_TYPE = 1 << 7 | 1 << 8
_HEAP_TYPE = 1 << 9


def package_of(kind: type) -> str:
    return str(getattr(kind, "__module__", "")).partition(".")[0]


def global_name(value: Any) -> str | None:
    """The dotted name by which another process finds this class, function or module."""
    if isinstance(value, types.ModuleType):
        return value.__name__ if sys.modules.get(value.__name__) is value else None
    module, name = getattr(value, "__module__", None), getattr(value, "__qualname__", "")
    found: object = sys.modules.get(module or "")
    for part in name.split("."):
        found = getattr(found, part, None)
    is_built_in = isinstance(value, type) and not value.__flags__ & _HEAP_TYPE
    return f"{module}.{name}" if found is value or is_built_in else None


def native_base(kind: type) -> type:
    """The nearest base that keeps state outside its attributes, or else `object`."""
    for base in kind.__mro__:
        is_native = (
            base.__flags__ & (_HEAP_TYPE | _SEALED_TYPE) != _HEAP_TYPE
            or getattr(vars(base).get("__new__"), "__self__", None) is base
        )
        if is_native and base.__basicsize__ > object.__basicsize__:
            return base
    return object


def defines_equality(kind: Any) -> bool:
    return kind.__eq__ is not object.__eq__


def is_frozen_dataclass(kind: type) -> bool:
    # A plain subclass of one takes new attributes, so what it inherits does not count.
    return bool(getattr(vars(kind).get("__dataclass_params__"), "frozen", False))


def cached_properties(value: Any) -> dict[str, Any]:
    """What its dict has under the name of a `cached_property`, whether computed or assigned."""
    return {
        name: item
        for name, item in getattr(value, "__dict__", {}).items()
        if isinstance(getattr(type(value), name, None), functools.cached_property)
    }


def attributes_of(value: Any) -> dict[str, Any]:
    """What else is in its dict, slots and fields, whether or not `==` looks at it."""
    kind, cached = type(value), cached_properties(value)
    found = {
        name: item for name, item in getattr(value, "__dict__", {}).items() if name not in cached
    }
    names = list(getattr(kind, "__dataclass_fields__", ()))
    for base in kind.__mro__:
        if "__slots__" in vars(base):
            members = vars(base).items()
            names += [name for name, slot in members if type(slot) is types.MemberDescriptorType]
    return found | {name: getattr(value, name) for name in names if hasattr(value, name)}


def can_rebind(function: types.FunctionType, position: int) -> bool:
    """Whether anything can still assign to one of the variables that a function closes over."""
    # A frame or another function that shares the variable holds its cell too.
    if _references(function, position) > _references(_lone_closure(), 0):
        return True
    return _assigns(function.__code__, function.__code__.co_freevars[position])


def _references(function: Any, position: int) -> int:
    return sys.getrefcount(function.__closure__[position])


def _lone_closure(value: object = None) -> object:
    return lambda: value


def _assigns(code: types.CodeType, name: str) -> bool:
    steps = dis.get_instructions(code)
    if any(s.opname in ("STORE_DEREF", "DELETE_DEREF") and s.argval == name for s in steps):
        return True
    inner = (const for const in code.co_consts if isinstance(const, types.CodeType))
    return any(_assigns(const, name) for const in inner)
