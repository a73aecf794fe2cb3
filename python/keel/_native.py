"""The loaded library, and what every part shares: errors, text, handles and callbacks."""

import ctypes
import enum
from collections.abc import Callable
from typing import Any, Self

import keel._cffi as _cffi
from keel import _files

ffi: Any = _cffi.ffi


def _load() -> Any:
    first = _files.first_loaded(ffi)
    if first is not None and first.keel_version() >= first.KEEL_VERSION:
        return first
    return ffi.dlopen(_files.library(_files.SONAME))


lib: Any = _load()

__version__ = f"{lib.KEEL_VERSION_MAJOR}.{lib.KEEL_VERSION_MINOR}.{lib.KEEL_VERSION_PATCH}"


class Status(enum.IntEnum):
    """The kinds of failure; keel.h describes each."""

    ARGUMENT = lib.KEEL_ERROR_ARGUMENT
    LIMIT = lib.KEEL_ERROR_LIMIT
    NOT_FOUND = lib.KEEL_ERROR_NOT_FOUND
    CONFLICT = lib.KEEL_ERROR_CONFLICT
    STATE = lib.KEEL_ERROR_STATE
    CALLBACK = lib.KEEL_ERROR_CALLBACK
    BARRIER = lib.KEEL_ERROR_BARRIER
    SYSTEM = lib.KEEL_ERROR_SYSTEM
    UNSUPPORTED = lib.KEEL_ERROR_UNSUPPORTED
    INTERNAL = lib.KEEL_ERROR_INTERNAL


class Error(Exception):
    """A failed call. `status` compares with `Status`, and `str()` says why."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, message)
        self.status = status

    def __str__(self) -> str:
        return str(self.args[1])


def check(status: int) -> None:
    """Raises `Error` unless `status`, which a call on this thread has just returned, is success."""
    if status:
        raise Error(status, borrowed_text(lib.keel_last_error()))


def output_of(ctype: str, function: Callable[..., int], *inputs: object) -> Any:
    """Calls `function(*inputs, &output)` and returns the output, a number or a pointer."""
    output = ffi.new(f"{ctype} *")
    check(function(*inputs, output))
    return output[0]


def c_text(text: str, what: str) -> bytes:
    """Text to pass in. C would silently cut it at a NUL, so that is refused."""
    if not isinstance(text, str):
        raise TypeError(f"{what} must be a str, not {type(text).__name__}")
    # A lone surrogate goes through, for Keel to refuse like any other bad UTF-8.
    encoded = text.encode(errors="surrogatepass")
    if (at := encoded.find(0)) >= 0:
        raise Error(Status.ARGUMENT, f"{what} has a NUL at byte {at}")
    return encoded


def borrowed_text(text: Any) -> str:
    """Copies text that came out as `const char *`."""
    return str(ffi.string(text), "utf-8")


def take_text(text: Any) -> str:
    """Copies and frees text that came out as `char *`."""
    try:
        return borrowed_text(text)
    finally:
        lib.keel_text_free(text)


def owned(pointer: Any, free: Callable[[Any], object]) -> Any:
    """`pointer`, to be passed to `free` when the last reference to the result goes."""
    result = ffi.gc(pointer, free)
    # The collector finalises a cycle in any order, and would free it before a `__del__` used it.
    ctypes.pythonapi.PyObject_GC_UnTrack(ctypes.py_object(result))
    return result


class Handle:
    """Owns what a `_new` call gave, until it is closed or collected."""

    def __init__(self, pointer: Any, free: Callable[[Any], object]) -> None:
        self._owned = owned(pointer, free)

    @property
    def _pointer(self) -> Any:
        if (pointer := self._owned) is None:
            raise Error(Status.STATE, f"the {type(self).__name__} is closed")
        return pointer

    def close(self) -> None:
        """Frees it, as soon as no call on another thread is using it."""
        self._owned = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Relay:
    """Carries an exception from the callbacks of one call, on any thread, to its caller.

    A callback returns `relay.run(...)`, and the caller gives the call's status to `relay.check()`.
    """

    def __init__(self) -> None:
        self._raised: list[tuple[float, BaseException]] = []

    def run(self, body: Callable[..., object], *args: object, rank: int = 0) -> int:
        """Calls `body(*args)`. Of several exceptions, the first with the lowest `rank` is kept."""
        try:
            body(*args)
        except BaseException as error:
            return self._keep(error, rank)
        return 0

    def callback(self, ctype: str, function: Callable[..., int]) -> Any:
        """A C pointer to `function`, which returns `run(...)`. It is valid while referred to."""
        # An exception outside `run`, such as an ill-timed KeyboardInterrupt, is relayed too.
        return ffi.callback(
            ctype, function, Status.CALLBACK, lambda _, error, __: self._keep(error, 0)
        )

    def check(self, status: int) -> None:
        """Raises the kept exception, or else checks `status`."""
        if self._raised:
            try:
                raise min(self._raised, key=lambda raised: raised[0])[1]
            finally:
                self._raised.clear()
        check(status)

    def _keep(self, error: BaseException, rank: float) -> int:
        if not isinstance(error, Exception):
            rank = float("-inf")  # An interrupt or an exit must not be lost.
        elif isinstance(error, Error) and error.status == Status.BARRIER:
            rank = float("inf")  # It follows from what another task did, so must not hide that.
        self._raised.append((rank, error))
        return int(lib.keel_fail(f"{type(error).__name__} was raised".encode()))
