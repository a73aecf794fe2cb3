"""The key of the settings that are marked as part of a cache's."""

import dataclasses
import hashlib
import itertools
import weakref
from collections.abc import Mapping
from typing import NoReturn, Protocol, Self

from keel._forms import form_of, no_stable_form
from keel._native import Error, Status, lib, output_of, take_text

_ENCODING = "keel-settings-1"


class _Setting(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def value(self) -> object: ...


@dataclasses.dataclass(frozen=True, repr=False)
class CacheKey:
    """The marked settings' values at one moment. `==` is exact, and it can be a dict's key."""

    _text: str
    # A class that is defined again has the old one's name, but another address.
    _addresses: frozenset[int]
    _kept: Mapping[int, object] = dataclasses.field(compare=False)
    _refusal: str | None = dataclasses.field(compare=False)

    def fingerprint(self) -> bytes:
        """16 bytes that the same values give in every process.

        Raises `keel.Error` with the name of a setting that has no stable form.
        """
        if self._refusal is not None:
            raise Error(Status.UNSUPPORTED, self._refusal)
        return hashlib.sha256(f"{_ENCODING}\n{self._text}".encode()).digest()[:16]

    def __repr__(self) -> str:
        return f"<keel.config.CacheKey: {'; '.join(self._text.strip().splitlines())}>"

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, _: object) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("a CacheKey is exact only in its own process; pickle its fingerprint()")


_numbers = itertools.count()
# By address, since a subclass may define `==`. The copies of a setting have its number.
_marked: dict[int, tuple[int, weakref.ref[_Setting]]] = {}


def mark(setting: _Setting) -> None:
    """Makes it part of every key for as long as it or a copy lives."""
    _add(setting, next(_numbers))


def mark_like(original: _Setting, copied: _Setting) -> None:
    if id(original) in _marked:
        _add(copied, _marked[id(original)][0])


def _add(setting: _Setting, number: int) -> None:
    address = id(setting)
    _marked[address] = number, weakref.ref(setting, lambda _: _marked.pop(address))


def cache_key() -> CacheKey:
    """The values that the caller sees of the settings and native options marked `in_cache_key`."""
    by_name: dict[str, dict[int, _Setting]] = {}
    for number, reference in _marked.copy().values():
        if (setting := reference()) is not None:
            by_name.setdefault(setting.name, {}).setdefault(number, setting)

    lines: list[str] = []
    kept: dict[int, object] = {}
    refusal = None
    for name, settings in sorted(by_name.items()):
        is_shared = len(settings) > 1
        if is_shared:
            refusal = refusal or f"{len(settings)} settings in the cache key are named {name!r}"
        for number, setting in sorted(settings.items()):
            form = form_of(setting.value)
            lines.append(f"{name!a}{f' #{number}' if is_shared else ''} {form.text}\n")
            kept.update(form.named)
            if form.unstable is not None:
                refusal = refusal or str(no_stable_form(f"setting {name!r}", form.unstable))
    return CacheKey(f"{''.join(lines)}\n{_native_key()}", frozenset(kept), kept, refusal)


def _native_key() -> str:
    return take_text(output_of("char *", lib.keel_config_cache_key))
