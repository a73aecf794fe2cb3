"""Device names, a cache that numbers them, sets of them, and the pick. keel.h has the details."""

import copy
import enum
import functools
import operator
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

from keel._native import (
    Error,
    Status,
    borrowed_text,
    c_text,
    check,
    ffi,
    lib,
    output_of,
    owned,
    take_text,
)
from keel._pickling import Stored, deep_copy_attributes, second_reference


class DeviceClass(enum.IntEnum):
    """The kinds of device that a pick tells apart."""

    UNKNOWN = lib.KEEL_DEVICE_CLASS_UNKNOWN
    CPU = lib.KEEL_DEVICE_CLASS_CPU
    GPU = lib.KEEL_DEVICE_CLASS_GPU


class PickReason(enum.IntEnum):
    """Why a set has no device to pick."""

    EMPTY_SET = lib.KEEL_DEVICE_PICK_EMPTY_SET
    MULTIPLE_CPU = lib.KEEL_DEVICE_PICK_MULTIPLE_CPU
    MULTIPLE_GPU = lib.KEEL_DEVICE_PICK_MULTIPLE_GPU
    MULTIPLE_UNKNOWN = lib.KEEL_DEVICE_PICK_MULTIPLE_UNKNOWN
    UNKNOWN_AND_GPU = lib.KEEL_DEVICE_PICK_UNKNOWN_AND_GPU
    UNKNOWN_AND_CPU = lib.KEEL_DEVICE_PICK_UNKNOWN_AND_CPU


class PickError(Error):
    """A set has no device to pick. `clash` has the ids of two that clash, unless it is empty."""

    def __init__(self, status: int, message: str, reason: int, clash: tuple[int, ...]) -> None:
        super().__init__(status, message)
        self.args = (status, message, reason, clash)
        self.reason = PickReason(reason)
        self.clash = clash


class DeviceName(Stored):
    """A parsed device name, immutable and hashable. Unset fields are None.

    `str()` gives the canonical string.
    """

    _not_pickled = ("_pointer", "_fields")

    def __init__(self, text: str) -> None:
        encoded = c_text(text, "the device name")
        parsed = output_of("keel_device_name *", lib.keel_device_name_parse, encoded)
        self._adopt(owned(parsed, lib.keel_device_name_free))

    def _adopt(self, pointer: Any) -> Self:
        self._pointer = pointer
        self._fields = output_of("keel_device_fields", lib.keel_device_name_fields, pointer)
        return self

    @property
    def job(self) -> str | None:
        return _word(self._fields.job)

    @property
    def replica(self) -> int | None:
        return _number(self._fields.replica)

    @property
    def task(self) -> int | None:
        return _number(self._fields.task)

    @property
    def type(self) -> str | None:
        return _word(self._fields.type)

    @property
    def index(self) -> int | None:
        return _number(self._fields.index)

    @property
    def device_class(self) -> DeviceClass:
        return DeviceClass(self._fields.device_class)

    def is_specification(self, specific: "DeviceName | str") -> bool:
        """Whether every field that is set here has the same value in `specific`."""
        return bool(lib.keel_device_name_is_specification(self._pointer, _name_pointer(specific)))

    def is_compatible(self, other: "DeviceName | str") -> bool:
        """Whether no field is set in both names to different values."""
        return bool(lib.keel_device_name_is_compatible(self._pointer, _name_pointer(other)))

    def merge(self, other: "DeviceName | str", *, soft: bool = False) -> "DeviceName":
        """The fields of both. With `soft`, a clash of types or indices unsets them."""
        inputs = self._pointer, _name_pointer(other), bool(soft)
        merged = output_of("keel_device_name *", lib.keel_device_name_merge, *inputs)
        return object.__new__(DeviceName)._adopt(owned(merged, lib.keel_device_name_free))

    def __str__(self) -> str:
        return take_text(output_of("char *", lib.keel_device_name_to_string, self._pointer))

    def _full_text(self) -> str:
        """The canonical string, and the index that it leaves out if there is no type."""
        is_left_out = self.type is None and self.index is not None
        text = DeviceName.__str__(self)
        return f"{text}/device:*:{self.index}" if is_left_out else text

    def __repr__(self) -> str:
        return f"DeviceName({self._full_text()!r})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, DeviceName):
            return NotImplemented
        return self.is_specification(other) and other.is_specification(self)

    def __hash__(self) -> int:
        return hash(str(self))

    def _to_pickle(self) -> dict[str, Any]:
        return {"text": self._full_text()}

    def _from_pickle(self, text: str) -> None:
        # Part by part, since a merged name may be longer than any that can be parsed.
        parts = map(DeviceName, str.split(text, "/"))
        self._adopt(functools.reduce(DeviceName.merge, parts)._pointer)


class DeviceCache(Stored):
    """Numbers device names 0, 1, 2... by their exact text, for any number of threads.

    A pickle or a deep copy is another cache with the same ids. `copy.copy` shares this one's names.
    """

    _not_pickled = ("_pointer", "_original")
    # The cache whose names a shallow copy shares, so that they still do after a pickle.
    _original: "DeviceCache | None" = None

    def __init__(self) -> None:
        cache = output_of("keel_device_cache *", lib.keel_device_cache_new)
        self._pointer = owned(cache, lib.keel_device_cache_free)

    def intern(self, text: str) -> int:
        """The id of `text`, which is added if it is new."""
        inputs = self._pointer, c_text(text, "the device name")
        return int(output_of("keel_device_id", lib.keel_device_cache_intern, *inputs))

    def text(self, id: int) -> str:
        """The text of `id` as it was interned."""
        text = output_of("const char *", lib.keel_device_cache_text, self._pointer, _c_id(id))
        return borrowed_text(text)

    def name(self, id: int) -> DeviceName:
        """The parsed name of `id`."""
        return DeviceName(self.text(id))

    def __len__(self) -> int:
        return int(lib.keel_device_cache_size(self._pointer))

    def __copy__(self) -> Self:
        copied = second_reference(self)
        copied._original = self if self._original is None else self._original
        return copied

    def _to_pickle(self) -> dict[str, Any]:
        if self._original is not None:
            return {"names": self._original}
        return {"names": [DeviceCache.text(self, id) for id in range(len(self))]}

    def _from_pickle(self, names: "list[str] | DeviceCache") -> None:
        if isinstance(names, DeviceCache):
            self._pointer, self._original = names._pointer, names
            return
        DeviceCache.__init__(self)
        for id, text in enumerate(names):
            if DeviceCache.intern(self, text) != id:
                raise ValueError(f"{text!r} has two ids")


class DeviceSet(Stored):
    """A set of one cache's device ids, in rising order. Threads may share it.

    `str()` gives `[name,name]`. A pickle or a deep copy brings its own copy of the cache, which
    the sets in it share.
    """

    _not_pickled = ("_cache", "_pointer", "_lock")

    def __init__(self, cache: DeviceCache, devices: Iterable[int | str] = ()) -> None:
        if isinstance(devices, str):
            raise TypeError("devices must be a collection of names or ids, not one str")
        self._cache = cache
        created = output_of("keel_device_set *", lib.keel_device_set_new, cache._pointer)
        self._pointer = owned(created, lib.keel_device_set_free)
        # Calls run without the GIL, and one that changes a set needs it to itself.
        self._lock = threading.RLock()
        for device in devices:
            self.add(device)

    @property
    def cache(self) -> DeviceCache:
        return self._cache

    def add(self, device: int | str) -> None:
        """Adds an id, or interns a name and adds its id."""
        id = self._cache.intern(device) if isinstance(device, str) else _c_id(device)
        check(self._call(lib.keel_device_set_insert, id))

    def discard(self, id: int) -> None:
        """Takes out `id` if it is there."""
        check(self._call(lib.keel_device_set_remove, _c_id(id)))

    def copy(self) -> "DeviceSet":
        """A new set with the same devices."""
        copied = DeviceSet(self._cache)
        with self._lock:
            check(lib.keel_device_set_union(copied._pointer, self._pointer))
        return copied

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        ids = self._to_pickle()["ids"]
        cache = copy.deepcopy(self._cache, memo)
        # An attribute of the cache may have led back here.
        if id(self) not in memo:
            copied = object.__new__(type(self))
            copied._from_pickle(cache, ids)
            deep_copy_attributes(self, copied, memo)
        return memo[id(self)]

    def _to_pickle(self) -> dict[str, Any]:
        with self._lock:
            return {"cache": self._cache, "ids": list(DeviceSet.__iter__(self))}

    def _from_pickle(self, cache: DeviceCache, ids: list[int]) -> None:
        DeviceSet.__init__(self, cache)
        for id in ids:
            DeviceSet.add(self, operator.index(id))

    def pick(self, *, allow_mixing: bool = False) -> int:
        """The set's GPU, or else its device of unknown class, or else its CPU.

        Raises `PickError`. `allow_mixing` lets a device of unknown class be picked over a CPU.
        """
        with self._lock:
            inputs = self._pointer, bool(allow_mixing)
            try:
                return int(output_of("keel_device_id", lib.keel_device_set_pick, *inputs))
            except Error as error:
                outcome = self._outcome(allow_mixing)
                clash = tuple(id for id in outcome.clash if id != lib.KEEL_DEVICE_NONE)
                raise PickError(error.status, str(error), outcome.reason, clash) from None

    def maybe_pick(self, *, allow_mixing: bool = False) -> int | None:
        """Like `pick`, but None where that raises `PickError`."""
        outcome = self._outcome(allow_mixing)
        return int(outcome.device) if outcome.reason == lib.KEEL_DEVICE_PICK_OK else None

    def __contains__(self, id: int) -> bool:
        return _is_id(id) and bool(self._call(lib.keel_device_set_contains, id))

    def __len__(self) -> int:
        return self._call(lib.keel_device_set_size)

    def __iter__(self) -> Iterator[int]:
        id = ffi.new("keel_device_id *")
        while self._call(lib.keel_device_set_next, id):
            yield id[0]
            id[0] += 1

    def __ior__(self, other: "DeviceSet") -> Self:
        check(self._call_with(lib.keel_device_set_union, other))
        return self

    def __iand__(self, other: "DeviceSet") -> Self:
        check(self._call_with(lib.keel_device_set_intersect, other))
        return self

    def __or__(self, other: "DeviceSet") -> "DeviceSet":
        return self.copy().__ior__(other)

    def __and__(self, other: "DeviceSet") -> "DeviceSet":
        return self.copy().__iand__(other)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, DeviceSet):
            return NotImplemented
        return bool(self._call_with(lib.keel_device_set_equal, other))

    def __str__(self) -> str:
        with self._lock:
            return take_text(output_of("char *", lib.keel_device_set_to_string, self._pointer))

    def __repr__(self) -> str:
        return f"<DeviceSet {self}>"

    def _call(self, function: Callable[..., int], *inputs: object) -> int:
        with self._lock:
            return function(self._pointer, *inputs)

    def _call_with(self, function: Callable[..., int], other: "DeviceSet") -> int:
        if not isinstance(other, DeviceSet):
            raise TypeError(f"expected a DeviceSet, not {type(other).__name__}")
        # Holding both locks could deadlock with the same call the other way round.
        return self._call(function, other.copy()._pointer)

    def _outcome(self, allow_mixing: bool) -> Any:
        with self._lock:
            inputs = self._pointer, bool(allow_mixing)
            return output_of("keel_device_pick", lib.keel_device_set_maybe_pick, *inputs)


def _name_pointer(name: DeviceName | str) -> Any:
    return (name if isinstance(name, DeviceName) else DeviceName(name))._pointer


def _word(word: Any) -> str | None:
    return borrowed_text(word) if word else None


def _number(number: int) -> int | None:
    return number if number >= 0 else None


def _is_id(id: int) -> bool:
    return 0 <= operator.index(id) < int(lib.KEEL_DEVICE_NONE)


def _c_id(id: int) -> int:
    if not _is_id(id):
        raise Error(Status.NOT_FOUND, f"no device has the id {id}")
    return id
