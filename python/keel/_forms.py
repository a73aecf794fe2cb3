"""The exact form of a Python value: text that only an interchangeable value has.

`==` never makes two values alike, since it takes 1 for 1.0 and 0.0 for -0.0, as containers do.
What cannot be taken apart is known by its address, which is exact in this process only.

Fingerprints are made from this text. Changing it calls for new versions of their encodings.
"""

import copyreg
import dataclasses
import enum
import functools
import re
import struct
import sys
import types
from collections.abc import Iterable, Mapping
from typing import Any

from keel import _copies, _objects
from keel._native import Error, Status

_JAX = {"jax", "jaxlib"}
_JAX_CACHES = {"_hash", "_stripped_weak_type"}
# Their classes pickle all that matters and no caches, and so do JAX's native ones. Any other may
# leave out anything: an equation's context pickles as nothing at all.
_PICKLED_WHOLE = {*sys.stdlib_module_names, "keel", "numpy"}
_SCALARS = {int, float, complex, str, bytes}
_IMMUTABLE = {*_SCALARS, tuple, frozenset, range, slice}
_CONTAINERS = {tuple, list, set, frozenset, dict, types.MappingProxyType}
# What classes call their own stored hash, with or without the prefix of a private name.
_STORED_HASH = re.compile(
    r"(_\w+__|_attrs_|_*)((cached|memoized|precomputed)_?)?hash(_?(cached?|code|val|value))?_*",
    re.IGNORECASE,
)


@dataclasses.dataclass(frozen=True)
class Form:
    text: str
    # What the text names, by address. While these live, nothing else can have their addresses.
    named: Mapping[int, object]
    # The first part that another process would not know, as a noun phrase.
    unstable: str | None


def form_of(value: object, jaxprs: list[Any] | None = None) -> Form:
    """Given `jaxprs`, it appends those in the value, and the text has only their positions."""
    writer = _Writer(jaxprs)
    return Form(writer.write(value, _Use.READ), writer.named, writer.unstable)


def no_stable_form(subject: str, part: str) -> Error:
    return Error(Status.UNSUPPORTED, f"{subject} has no stable form: it holds {part}")


class _Use(enum.IntEnum):
    """Two empty lists are one value to a reader, but not to callbacks that append to them."""

    READ = enum.auto()
    # JAX will pass it to a callback, in lists and dicts that JAX has made itself.
    PASSED = enum.auto()
    # A user's function holds it.
    HELD = enum.auto()


class _Writer:
    def __init__(self, jaxprs: list[Any] | None, *, recomputes: bool = True) -> None:
        self.named: dict[int, object] = {}
        self.unstable: str | None = None
        self._jaxprs = jaxprs
        self._recomputes = recomputes
        self._depths: dict[int, int] = {}

    def write(self, value: Any, use: _Use) -> str:
        if value is None or value is ... or type(value) is bool:
            return repr(value)
        if type(value) in _SCALARS:
            return _scalar(value, type(value))
        if (depth := self._depths.get(id(value))) is not None:
            return f"cycle {depth}"
        self._depths[id(value)] = len(self._depths)
        text = self._compound(value, use)
        del self._depths[id(value)]
        return text

    def _compound(self, value: Any, use: _Use) -> str:
        kind = type(value)
        if kind is tuple:
            return self._items(value, use)
        if issubclass(kind, type | types.ModuleType):
            return self._global(value)
        if issubclass(kind, enum.Enum):
            return self._global(kind) + self._items((value._name_, value._value_), _Use.READ)
        if kind is types.FunctionType:
            return self._function(value, use)
        if kind is types.MethodType:
            return "method" + self._items((value.__func__, value.__self__), _Use.HELD)
        if kind in (types.BuiltinMethodType, types.MethodWrapperType) and not (
            value.__self__ is None or isinstance(value.__self__, types.ModuleType)
        ):
            return f"method {value.__qualname__!a} of {self._address(value.__self__)}"
        if issubclass(kind, functools.partial):
            attributes = _objects.attributes_of(value) | self._assigned(value, _Use.HELD)
            named = (*value.keywords.items(),), (*sorted(attributes.items()),)
            return self._global(kind) + self._items((value.func, value.args, *named), _Use.HELD)
        if _objects.package_of(kind) in _JAX:
            return self._jax_object(value, use)
        return self._other_object(value, use)

    def _other_object(self, value: Any, use: _Use) -> str:
        kind = type(value)
        if callable(value):
            use = _Use.HELD
        is_copied = use is _Use.READ or (use is _Use.PASSED and kind in (list, dict))
        if not _objects.defines_equality(kind) or not (is_copied or _is_immutable(value)):
            return self._address(value)
        # With nothing to compare, its `==` must go by something that is out of sight.
        is_bare = _objects.native_base(kind) is object and not _objects.attributes_of(value)
        if is_bare and not dataclasses.is_dataclass(kind):
            return self._address(value)
        if _objects.package_of(kind) not in _PICKLED_WHOLE and _copies.equality_sees_more(value):
            return self._address(value)
        extends_jax = any(_objects.package_of(base) in _JAX for base in kind.__mro__)
        if callable(value) or extends_jax or hasattr(kind, "__jax_array__"):
            self._note_unstable(f"the code of the class {kind.__qualname__}")
        return self._state(value, use)

    def _jax_object(self, value: Any, use: _Use) -> str:
        from keel import _jax_objects  # JAX is optional, and evidently loaded.

        if self._jaxprs is not None and _jax_objects.is_jaxpr(value):
            self._jaxprs.append(value)
            return f"region {len(self._jaxprs) - 1}"
        if (parts := _jax_objects.parts_of(value)) is not None:
            return "jax" + self._items(parts, use)
        if not _jax_objects.is_value(value):
            return self._address(value)
        is_callback = _jax_objects.is_callback(value)
        return self._state(value, max(use, _Use.PASSED) if is_callback else _Use.READ)

    def _state(self, value: Any, use: _Use) -> str:
        """Its class and everything in it."""
        kind, base = type(value), _objects.native_base(type(value))
        if base in _SCALARS:
            contents = f"({_scalar(value, base)})"
        elif _is_numpy(value, "ndarray") or _is_numpy(value, "generic"):
            contents = self._array(value, use)
        elif _is_numpy(value, "dtype") and not (value.fields or value.shape or value.metadata):
            return f"dtype({str(value)!a}, {value.name!a})"
        elif base in _CONTAINERS:
            contents = self._container(value, base, use)
        elif _pickles_whole(kind, base):
            return self._pickled(value, use)
        elif base is object:
            contents = "()"
        elif _objects.package_of(base) in _PICKLED_WHOLE and not _pickles_itself(kind, base):
            contents = f"({self._pickled(value, use)})"
        else:
            return self._address(value)
        return self._global(kind) + contents + self._attributes(value, use)

    def _attributes(self, value: Any, use: _Use) -> str:
        attributes = _objects.attributes_of(value) | self._assigned(value, use)
        if _objects.package_of(type(value)) in _JAX:
            attributes = {name: attributes[name] for name in attributes.keys() - _JAX_CACHES}
        names = sorted(attributes)
        for name in names:
            # The hash of a str differs from one process to the next.
            if _STORED_HASH.fullmatch(name) and type(attributes[name]) in (int, type(None)):
                self._note_unstable(f"the hash {name!r} of a {type(value).__qualname__}")
        return "".join(f"[{name!a}: {self.write(attributes[name], use)}]" for name in names)

    def _assigned(self, value: Any, use: _Use) -> dict[str, Any]:
        """Those of its cached properties that do not follow from its other attributes."""
        if _objects.package_of(type(value)) in _JAX:
            return {}
        return {
            name: item
            for name, item in _objects.cached_properties(value).items()
            if not (self._recomputes and self._is_computed(value, name, item, use))
        }

    def _is_computed(self, value: Any, name: str, item: object, use: _Use) -> bool:
        """Nothing records an assignment, so the only way to tell is to compute it again."""
        try:
            blank, fresh = _copies.recomputed(value, name)
            form = self._form_within(blank, fresh, use)
            if form.text == self._form_within(value, item, use).text:
                return True
            # It may make a new object each time, such as a jitted function. That proves nothing,
            # so it passes only where the class forbids assignment.
            is_frozen = use is _Use.READ and _objects.is_frozen_dataclass(type(value))
            if not is_frozen or form.unstable is None or type(fresh) is not type(item):
                return False
            return form.text != self._form_within(*_copies.recomputed(value, name), use).text
        except Exception:
            return False

    @staticmethod
    def _form_within(owner: object, item: object, use: _Use) -> Form:
        # A property may make objects that have cached properties of their own, without end.
        writer = _Writer(None, recomputes=False)
        writer._depths[id(owner)] = 0
        return Form(writer.write(item, use), writer.named, writer.unstable)

    def _container(self, value: Any, base: Any, use: _Use) -> str:
        # These are the base's methods, since a subclass's could hide items.
        if base in (tuple, list):
            return self._items([*base.__iter__(value)], use)
        if base not in (set, frozenset):
            return self._items([*base.items(value)], use)
        # A set has no order in which to number jaxprs.
        jaxprs, self._jaxprs = self._jaxprs, None
        items = sorted(self.write(item, use) for item in [*base.__iter__(value)])
        self._jaxprs = jaxprs
        return f"({', '.join(items)})"

    def _array(self, value: Any, use: _Use) -> str:
        array = sys.modules["numpy"].asarray(value)
        if array.dtype.char in "gG" or array.dtype.isalignedstruct:
            self._note_unstable(f"an array of {array.dtype}, whose padding is arbitrary")
        data = tuple(array.ravel().tolist()) if array.dtype.hasobject else array.tobytes()
        return self._items((array.dtype, array.shape, data), use)

    def _pickled(self, value: Any, use: _Use) -> str:
        try:
            registered = copyreg.dispatch_table.get(type(value))
            recipe = registered(value) if registered else value.__reduce_ex__(4)
        except Exception:
            return self._address(value)
        if isinstance(recipe, str):
            return self._address(value)
        # The last two are iterators over a list's items and a dict's.
        parts = *recipe[1:3], *(tuple(items or ()) for items in recipe[3:5])
        maker = getattr(recipe[0], "__qualname__", "")
        return f"{self._global(type(value))} from {maker!a}{self._items(parts, use)}"

    def _function(self, function: types.FunctionType, use: _Use) -> str:
        code = function.__code__
        # `__module__` is no guide, since a wrapper copies it from what it wraps.
        module = str(function.__globals__.get("__name__"))
        is_jax = module.partition(".")[0] in _JAX
        if is_jax and code.co_name != "<lambda>":
            # JAX's version fixes its code.
            name = ascii(f"{module}.{code.co_qualname}:{code.co_firstlineno}")
        else:
            self._note_unstable(f"the Python function {function.__qualname__}")
            name = f"{code.co_qualname!a} {self._address(code)}"
            name += self._address(function.__globals__)
        if not is_jax and vars(function).keys() - {"__wrapped__"}:
            return name + self._address(function)
        use = max(use, _Use.PASSED) if is_jax else _Use.HELD
        cells = [
            self._variable(function, position, use, is_jax)
            for position in range(len(code.co_freevars))
        ]
        defaults = function.__defaults__, (*(function.__kwdefaults__ or {}).items(),)
        return f"function {name}({', '.join(cells)}){self._items(defaults, use)}"

    def _variable(self, function: Any, position: int, use: _Use, is_jax: bool) -> str:
        if not is_jax and _objects.can_rebind(function, position):
            return self._address(function.__closure__[position])
        try:
            contents = function.__closure__[position].cell_contents
        except ValueError:
            return "unbound"
        return self.write(contents, use)

    def _items(self, items: Iterable[object], use: _Use) -> str:
        return f"({', '.join([self.write(item, use) for item in items])})"

    def _global(self, value: Any) -> str:
        if (name := _objects.global_name(value)) is None:
            self._note_unstable(f"{value!r}, which cannot be imported by its name")
            return self._address(value)
        self.named[id(value)] = value
        return f"<{name!a}>"

    def _address(self, value: object) -> str:
        name = type(value).__qualname__
        self._note_unstable(f"an object of type {name}, which is known only by its identity")
        self.named[id(value)] = value
        return f"<{name!a} at {id(value):#x}>"

    def _note_unstable(self, part: str) -> None:
        self.unstable = self.unstable or part


def _scalar(value: Any, base: Any) -> str:
    if base is int:
        # Python refuses to write a very long int in decimal.
        return int.__repr__(value) if int.bit_length(value) <= 64 else int.__format__(value, "#x")
    if base is float:
        return f"{float.__repr__(value)}:{struct.pack('>d', value).hex()}"
    if base is complex:
        return f"complex({_scalar(value.real, float)}, {_scalar(value.imag, float)})"
    if base is bytes:
        return f"bytes({bytes.hex(value)})"
    # Unlike `repr`, this does not depend on the version of Unicode.
    return ascii(str.__str__(value))


def _is_numpy(value: object, name: str) -> bool:
    return issubclass(type(value), getattr(sys.modules.get("numpy"), name, ()))


def _is_immutable(value: object) -> bool:
    if _objects.native_base(type(value)) in _IMMUTABLE or _objects.is_frozen_dataclass(type(value)):
        return True
    return _is_numpy(value, "dtype") or (
        _is_numpy(value, "generic") and not _is_numpy(value, "void")
    )


def _pickles_whole(kind: type, base: type) -> bool:
    package = _objects.package_of(kind)
    if base is object:
        return package in _PICKLED_WHOLE and _pickles_itself(kind, base)
    return package in _PICKLED_WHOLE or package in _JAX


def _pickles_itself(kind: type, base: type) -> bool:
    methods = "__reduce__", "__reduce_ex__", "__getstate__"
    return any(getattr(kind, name) is not getattr(base, name) for name in methods)
