"""PyTorch's allocator settings, as PYTORCH_CUDA_ALLOC_CONF spells them. keel.h has the details."""

import enum
from collections.abc import Callable
from typing import Any, Generic, NoReturn, Self, TypeVar, overload

from keel._native import Error, Handle, Status, c_text, check, ffi, lib, output_of, take_text
from keel._pickling import Stored, second_reference, with_attributes_of

_T = TypeVar("_T")


def normalize(text: str) -> str:
    """Checks a settings string, and gives its canonical form, which PyTorch accepts.

    Entries that only restate a default are dropped. A bad string raises `keel.Error`.
    """
    with Settings(text) as settings:
        return str(settings)


class Backend(enum.IntEnum):
    """The value of the `backend` key."""

    NATIVE = lib.KEEL_ALLOCATOR_BACKEND_NATIVE
    MALLOC_ASYNC = lib.KEEL_ALLOCATOR_BACKEND_MALLOC_ASYNC


class _Setting(Generic[_T]):
    """A read-only attribute that asks the library each time."""

    def __init__(self, getter: Callable[[Any, int], _T], key: int) -> None:
        self._getter = getter
        self._key = key

    @overload
    def __get__(self, settings: None, owner: object = None) -> Self: ...
    @overload
    def __get__(self, settings: "Settings", owner: object = None) -> _T: ...
    def __get__(self, settings: "Settings | None", owner: object = None) -> Self | _T:
        return self if settings is None else self._getter(settings._pointer, self._key)

    def __set__(self, settings: "Settings", value: NoReturn) -> None:
        raise AttributeError("settings change only through apply()")


def _int(key: int) -> _Setting[int]:
    return _Setting(lib.keel_allocator_get_uint64, key)


def _float(key: int) -> _Setting[float]:
    return _Setting(lib.keel_allocator_get_double, key)


def _bool(key: int) -> _Setting[bool]:
    return _Setting(lib.keel_allocator_get_bool, key)


class Settings(Handle, Stored):
    """Independent settings: PyTorch's defaults, with `text` applied.

    Sizes are in bytes, and 2**64 - 1 means no limit. `str()` gives the canonical string.
    Pickles and copies, even of the process-wide settings, are independent.
    """

    _not_pickled = ("_owned", "_loaded_last_applied")
    # What `last_applied` was in a pickle, until the next apply.
    _loaded_last_applied: str | None = None

    large_segment_size = _int(lib.KEEL_ALLOCATOR_LARGE_SEGMENT_SIZE)
    max_split_size = _int(lib.KEEL_ALLOCATOR_MAX_SPLIT_SIZE)
    max_non_split_rounding_size = _int(lib.KEEL_ALLOCATOR_MAX_NON_SPLIT_ROUNDING_SIZE)
    pinned_max_round_threshold = _int(lib.KEEL_ALLOCATOR_PINNED_MAX_ROUND_THRESHOLD)
    pinned_max_cached_size = _int(lib.KEEL_ALLOCATOR_PINNED_MAX_CACHED_SIZE)
    pinned_reserve_segment_size = _int(lib.KEEL_ALLOCATOR_PINNED_RESERVE_SEGMENT_SIZE)
    pinned_num_register_threads = _int(lib.KEEL_ALLOCATOR_PINNED_NUM_REGISTER_THREADS)
    garbage_collection_threshold = _float(lib.KEEL_ALLOCATOR_GARBAGE_COLLECTION_THRESHOLD)
    per_process_memory_fraction = _float(lib.KEEL_ALLOCATOR_PER_PROCESS_MEMORY_FRACTION)
    expandable_segments = _bool(lib.KEEL_ALLOCATOR_EXPANDABLE_SEGMENTS)
    pinned_use_background_threads = _bool(lib.KEEL_ALLOCATOR_PINNED_USE_BACKGROUND_THREADS)
    release_lock_on_malloc = _bool(lib.KEEL_ALLOCATOR_RELEASE_LOCK_ON_MALLOC)
    pinned_use_host_register = _bool(lib.KEEL_ALLOCATOR_PINNED_USE_HOST_REGISTER)
    graph_capture_record_stream_reuse = _bool(lib.KEEL_ALLOCATOR_GRAPH_CAPTURE_RECORD_STREAM_REUSE)
    pinned_free_catch_all = _bool(lib.KEEL_ALLOCATOR_PINNED_FREE_CATCH_ALL)
    throw_on_malloc_oom = _bool(lib.KEEL_ALLOCATOR_THROW_ON_MALLOC_OOM)

    def __init__(self, text: str = "") -> None:
        made = output_of("keel_allocator *", lib.keel_allocator_new)
        super().__init__(made, lib.keel_allocator_free)
        self.apply(text)

    @classmethod
    def _adopt(cls, pointer: Any) -> Self:
        settings = cls.__new__(cls)
        Handle.__init__(settings, pointer, lib.keel_allocator_free)
        return settings

    @classmethod
    def process_wide(cls) -> Self:
        """Keel's process-wide settings, which start from the environment."""
        return cls._adopt(lib.keel_allocator_global())

    def copy(self) -> Self:
        """Independent settings with the values of one moment."""
        copied = self._adopt(output_of("keel_allocator *", lib.keel_allocator_copy, self._pointer))
        copied._loaded_last_applied = self._loaded_last_applied
        return copied

    def __copy__(self) -> Self:
        if self._owned is None:
            return second_reference(self)
        return with_attributes_of(self, self.copy())

    def _to_pickle(self) -> dict[str, Any]:
        if self._owned is None:
            return {"text": None, "last_applied": None}
        moment = Settings.copy(self)
        # Spelling can take a string past the limit on length, which must not wait until loading.
        text = normalize(Settings.__str__(moment))
        return {"text": text, "last_applied": moment.last_applied}

    def _from_pickle(self, text: str | None, last_applied: str | None) -> None:
        if text is None and last_applied is None:
            self._owned = None
            return
        if not isinstance(text, str) or not isinstance(last_applied, str):
            raise TypeError("the settings are not text")
        self._owned = Settings(text)._owned
        # It cannot be applied again: it may have a back end's keys, or the environment's mistakes.
        self._loaded_last_applied = last_applied

    def apply(self, text: str) -> None:
        """Applies all of `text`, or raises `keel.Error` and changes nothing."""
        check(lib.keel_allocator_apply(self._pointer, c_text(text, "the settings string")))
        self._loaded_last_applied = None

    @property
    def backend(self) -> Backend:
        """Which CUDA or HIP allocator the settings ask for."""
        return Backend(lib.keel_allocator_get_backend(self._pointer))

    @property
    def last_applied(self) -> str:
        """The last string that was applied, as it was typed."""
        text = take_text(output_of("char *", lib.keel_allocator_last_applied, self._pointer))
        loaded = self._loaded_last_applied
        return text if loaded is None else loaded

    def divisions(self, size: int) -> int:
        """The `roundup_power2_divisions` entry for a request of `size` bytes."""
        return int(lib.keel_allocator_get_divisions(self._pointer, size))

    def round_size(self, size: int) -> int:
        """What PyTorch's native CUDA allocator rounds a request of `size` bytes up to."""
        if rounded := lib.keel_allocator_round_size(self._pointer, size):
            return int(rounded)
        raise Error(Status.LIMIT, f"{size} bytes round up past 2^64 - 1")

    def reserve(self, device_bytes: int, class_name: str | None = None) -> int | None:
        """The address space of an expandable segment, if the class or the settings have one."""
        name = ffi.NULL if class_name is None else c_text(class_name, "the class name")
        get = lib.keel_allocator_get_reserve
        return int(output_of("uint64_t", get, self._pointer, name, device_bytes)) or None

    def __str__(self) -> str:
        return take_text(output_of("char *", lib.keel_allocator_to_string, self._pointer))

    def __repr__(self) -> str:
        return "<closed Settings>" if self._owned is None else f"Settings({str(self)!r})"
