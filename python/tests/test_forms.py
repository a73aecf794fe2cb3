"""The exact form of values, which jaxprs' parameters and settings share."""

import array
import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import itertools
import pathlib
import re
import struct
import types

import ml_dtypes
import numpy as np
import pytest

from keel._forms import form_of

Point = collections.namedtuple("Point", "x")
Size = collections.namedtuple("Size", "x")
Level = enum.IntEnum("Level", ["ONE", "TWO"])
Other = enum.IntEnum("Other", ["ONE"])
Bits = enum.Flag("Bits", ["A", "B"])


class Tagged:
    """Comes first among the bases of a built-in's subclass, and hides what it holds."""

    def tag(self, tag):
        self.hidden = tag
        return self

    def __repr__(self):
        return "1"

    def __iter__(self):
        return iter(())


class Int(Tagged, int): ...


class Text(Tagged, str): ...


class Row(Tagged, tuple): ...


class Table(Tagged, dict): ...


class Ordered(collections.OrderedDict): ...


@dataclasses.dataclass(frozen=True)
class Options:
    shown: object
    hidden: object = dataclasses.field(default=None, compare=False, repr=False)

    @functools.cached_property
    def derived(self):
        return object()


class Lenient:
    __slots__ = ("__held",)

    def __init__(self, held):
        self.__held = held

    def __eq__(self, other):
        return True

    def __getstate__(self):
        return None


class Hashed(Lenient):
    def __init__(self, held):
        self._hash = hash(held)


@dataclasses.dataclass
class Recorder:
    seen: list

    def __call__(self, x):
        self.seen.append(x)


def nan(payload):
    return struct.unpack(">d", struct.pack(">Q", 0x7FF8 << 48 | payload))[0]


def cycle(item):
    made = [item]
    made.append(made)
    return made


def lookalikes():
    """Values that all differ, though many are `==` or print alike."""
    yield from (None, ..., 0, False, 0.0, -0.0, 0j, -0j, 1, True, 1.0, nan(0), nan(1), 10**5000)
    yield from ("1", b"1", bytearray(b"1"), "None", "\\xe9", "é", "\ud800", "a', 'b", ("a", "b"))
    yield from ((), [], {}, set(), frozenset(), range(0), range(1, 1), slice(1), slice(1.0))
    yield from (Level.ONE, Level.TWO, Other.ONE, Bits.A, Bits.A | Bits.B, int, np.int32, np, re)
    yield from (Int(1), Int(2), Int(1).tag(1), Text("1"), Text("2"), Text("1").tag(1))
    yield from ({"a": 1, "b": 2}, {"b": 2, "a": 1}, cycle(1), cycle(2))
    yield from (decimal.Decimal("1"), decimal.Decimal("1.0"), fractions.Fraction(1))
    yield from (pathlib.PurePosixPath("a"), re.compile("a"), re.compile("a", re.I))
    yield from (datetime.time(1), datetime.time(1, fold=1), array.array("b"), array.array("i"))
    numbers = np.bool_, np.int8, np.uint8, np.float32, np.float64, ml_dtypes.bfloat16
    for kind in (*numbers, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, ml_dtypes.int4):
        yield from (np.dtype(kind), kind(0), kind(1), np.zeros((), kind), np.zeros(1, kind))
    yield from (np.zeros(1, ">f4"), np.zeros((1, 1)), -np.zeros(1), np.zeros(1, [("a", "f4")]))
    yield from (np.zeros(1, [("b", "f4")]), np.datetime64(1, "s"), np.datetime64(1, "ms"))
    yield from (np.ma.array([1], mask=[True]), np.ma.array([1], mask=[False]))
    for v in (1, 1.0, True, 0.0, -0.0):
        yield from ((v,), [v], {v}, {v: None}, {"k": v}, Point(v), Size(v), Row([v]), Table(k=v))
        yield from (Options(v), Options(None, v), Lenient(v), Row().tag(v), np.array([v], object))
        yield from (types.MappingProxyType({"k": v}), types.SimpleNamespace(k=v), Ordered(k=v))
        yield from (collections.deque([v]), collections.UserDict(k=v), collections.Counter(k=v))


def test_only_the_same_value_has_the_same_form():
    first, second = ([form_of(value) for value in lookalikes()] for _ in range(2))
    assert [form.text for form in first] == [form.text for form in second]
    counts = collections.Counter(form.text for form in first)
    assert [text for text, count in counts.items() if count > 1] == []
    assert [form.unstable for form in first if form.unstable] == []


def test_caches_and_the_order_of_a_set_do_not_count():
    options, path = Options(1), pathlib.PurePosixPath("a/b")
    before = form_of((options, path)).text
    _ = options.derived, hash(path), str(path)
    assert form_of((options, path)).text == before
    assert [*{0, 8}] != [*{8, 0}] and form_of({0, 8}).text == form_of({8, 0}).text


class Named:
    def __init__(self, name):
        self.name = name

    def __eq__(self, other):
        return self.name == other.name


class Unique(Named):
    def __eq__(self, other):
        return self is other


class OwnCopy(Unique):
    def __copy__(self):
        return self


class UniqueInt(int):
    __eq__ = Unique.__eq__


class UniqueQueue(collections.deque):
    __eq__ = Unique.__eq__


class Sharing(Named):
    def __eq__(self, other):
        return self.name is other.name


SCALES = {}


class Registered(Named):
    def __init__(self, name):
        self.name = name
        SCALES[id(self)] = len(SCALES), self

    def __eq__(self, other):
        return (self.name, SCALES[id(self)][0]) == (other.name, SCALES[id(other)][0])


STRICT = {
    "identity": lambda: Unique("a"),
    "identity and NaN": lambda: Unique(nan(0)),
    "its own copy": lambda: OwnCopy("a"),
    "int": lambda: UniqueInt(1),
    "deque": lambda: UniqueQueue([1]),
    "identity of a list": lambda: Sharing([]),
    "identity of an array": lambda: Sharing(np.zeros(2)),
    "state elsewhere": lambda: Registered("a"),
    "state elsewhere and an array": lambda: Registered(np.zeros(2)),
}


@pytest.mark.parametrize("make", STRICT.values(), ids=STRICT)
def test_an_object_whose_equality_sees_more_is_known_by_its_identity(make):
    a, b = make(), make()
    assert not alike([a], [b]) and alike([a], [a])
    assert "known only by its identity" in form_of(a).unstable


class Length(float):
    def __new__(cls, number, unit):
        made = super().__new__(cls, number)
        made.unit = unit
        return made

    def __eq__(self, other):
        return (float(self), self.unit) == (float(other), other.unit)


@pytest.mark.parametrize("hold", [Named, Options, Lenient, lambda v: Length(1, v)])
def test_nans_and_arrays_do_not_make_an_equality_strict(hold):
    def held():
        yield from (1, nan(0), [nan(0)], {"k": np.ones(2)})
        yield from (np.full(size, number) for size in range(3) for number in (1, nan(0)))

    for a, b in zip(map(hold, held()), map(hold, held()), strict=True):
        assert alike(a, b) and not form_of(a).unstable


def test_no_copy_releases_what_an_object_owns():
    released = []

    class Owner(Named):
        def __del__(self):
            released.append(self.name)

    a, b = Owner("a"), Owner("a")
    assert not alike(a, b) and released == []


class Scaled(Named):
    @functools.cached_property
    def scale(self):
        return 2 / self.name

    @functools.cached_property
    def inverse(self):
        made = Scaled(1 / self.name)
        made.inverse = self
        return made

    @functools.cached_property
    def token(self):
        return object()


class Bound(functools.partial):
    scale = functools.cached_property(lambda _: 2.0)


@dataclasses.dataclass(frozen=True)
class Frozen:
    scale = functools.cached_property(lambda _: 2.0)
    function = functools.cached_property(lambda _: nan)


def having(value, **cached):
    vars(value).update(cached)
    return value


@pytest.mark.parametrize("make", [lambda: Scaled(1), lambda: Bound(int), Frozen])
def test_a_cached_property_counts_if_it_was_assigned_another_value(make):
    read = make()
    assert read.scale == 2.0 and alike(read, make())
    forms = [form_of(having(make(), scale=scale)) for scale in (2.0, 2, 3.0)]
    assert len({form.text for form in forms}) == 3
    assert alike(having(make(), scale=3.0), having(make(), scale=3.0))


def test_a_cached_property_counts_unless_it_is_known_to_be_computed():
    assert not alike(having(Scaled(0), scale=1.0), having(Scaled(0), scale=2.0))
    a, b = having(Scaled(1), token=object()), having(Scaled(1), token=object())
    assert not alike(a, b)
    assert not alike(having(Frozen(), function=cycle), Frozen())
    assert not alike(having(Options(1), derived=1), Options(1))


def test_a_cached_property_may_refer_to_its_owner():
    read = Scaled(2)
    assert read.inverse.inverse is read and alike(read, Scaled(2))


def closing_over(value):
    return lambda: value


def defaulting_to(value):
    return lambda value=value: value


def counting(count):
    def step():
        nonlocal count
        count += 1

    return step


def with_setter(value):
    def assign(new):
        nonlocal value
        value = new

    return (lambda: value), assign


HOLDERS = {
    "closure": closing_over,
    "default": defaulting_to,
    "partial": lambda value: functools.partial(print, value),
    "keyword": lambda value: functools.partial(print, end=value),
    "method": lambda value: types.MethodType(print, (value,)),
    "callable": Recorder,
}


def alike(a, b):
    return form_of(a).text == form_of(b).text


@pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)
def test_callables_are_alike_only_if_nothing_can_tell_them_apart(hold):
    for a, b in itertools.combinations([1, 1.0, True, 0.0, -0.0], 2):
        assert not alike(hold(a), hold(b))
    for make in (list, dict, set, bytearray, lambda: np.zeros(1), lambda: (Options([]),)):
        assert not alike(hold(make()), hold(make()))
    # A callable object that can change is known by its identity.
    shared = []
    assert alike(hold((1.5, shared)), hold((1.5, shared))) is (hold is not Recorder)
    assert form_of(hold(1)).unstable


def test_a_variable_that_can_still_be_assigned_is_not_a_value():
    assert not alike(counting(0), counting(0))
    (a, _set_a), (b, _set_b) = with_setter(0), with_setter(0)
    assert not alike(a, b) and alike(a, a)


def test_functions_differ_by_code_globals_and_attributes():
    assert not alike(lambda: 1, lambda: 1.0)
    code = closing_over.__code__
    assert not alike(types.FunctionType(code, {}), types.FunctionType(code, {}))
    a, b = closing_over(1), closing_over(1)
    a.calls = b.calls = 0
    assert not alike(a, b)
    one, other = [], []
    assert alike(one.append, one.append) and not alike(one.append, other.append)


@pytest.mark.parametrize("number", [8, None])
def test_only_an_objects_own_hash_is_taken_for_a_stored_hash(number):
    def is_refused(name):
        return bool(form_of(having(Named("a"), **{name: number})).unstable)

    ordinary = ["hash_buckets", "git_hash", "_hash_seed", "num_hash_functions", "_Named__git_hash"]
    stored = ["hash", "_hash", "_Named__hash", "_cached_hash", "_hash_value", "_attrs_cached_hash"]
    assert [name for name in ordinary + stored if is_refused(name)] == stored


def test_what_another_process_would_not_know_is_named():
    class Token:
        def __eq__(self, other):
            return self is other

    assert not alike(Token(), Token())
    local = dataclasses.make_dataclass("Local", ["x"])
    for value, part in [
        ([object()], "an object of type object"),
        ({"k": closing_over}, "the Python function closing_over"),
        (local(1), "cannot be imported by its name"),
        (Hashed("a"), "the hash '_hash' of a Hashed"),
        (np.longdouble(1), "padding"),
    ]:
        assert part in form_of(value).unstable
