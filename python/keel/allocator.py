"""PyTorch's allocator settings, as PYTORCH_CUDA_ALLOC_CONF spells them. keel.h has the details."""

import enum
from collections.abc import Callable
from typing import Any, Generic, NoReturn, Self, TypeVar, overload

from keel._native import Error, Handle, Status, c_text, check, ffi, lib, output_of, take_text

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


class Settings(Handle):
    """Independent settings: PyTorch's defaults, with `text` applied.

    Sizes are in bytes, and 2**64 - 1 means no limit. `str()` gives the canonical string.
    """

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
        return self._adopt(output_of("keel_allocator *", lib.keel_allocator_copy, self._pointer))

    def __copy__(self) -> Self:
        return self.copy()

    def apply(self, text: str) -> None:
        """Applies all of `text`, or raises `keel.Error` and changes nothing."""
        check(lib.keel_allocator_apply(self._pointer, c_text(text, "the settings string")))

    @property
    def backend(self) -> Backend:
        """Which CUDA or HIP allocator the settings ask for."""
        return Backend(lib.keel_allocator_get_backend(self._pointer))

    @property
    def last_applied(self) -> str:
        """The last string that was applied, as it was typed."""
        return take_text(output_of("char *", lib.keel_allocator_last_applied, self._pointer))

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
