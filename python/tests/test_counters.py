import dataclasses

import pytest

import keel
from keel._native import ffi


def test_the_fields_are_those_of_the_header():
    declared = [name for name, _ in ffi.typeof("keel_counters").fields]
    assert ["size", *(field.name for field in dataclasses.fields(keel.Counters))] == declared


def test_two_readings_give_what_happened_between_them():
    with keel.Pool(2) as pool, pool.as_current():
        keel.launch(id, 3)
        before = pool.counters()
        keel.launch(id, 5)
        for after in pool.counters(), keel.counters(pool), keel.counters():
            change = after - before
            assert (change.launches, change.tasks_on_callers + change.tasks_on_workers) == (1, 5)
    with pytest.raises(keel.Error, match="Pool is closed"):
        pool.counters()


def test_counters_are_a_value():
    counters = keel.Counters(launches=3, wake_ups=1)
    assert counters - keel.Counters(launches=1, wake_ups=2) == keel.Counters(launches=2)
    lines = [line.split() for line in str(counters).splitlines()]
    assert lines == [["launches", "3"], ["wake_ups", "1"]]
    with pytest.raises(dataclasses.FrozenInstanceError):
        counters.launches = 0
    with pytest.raises(TypeError):
        counters - 1
