import copy
import gc
import os
import pickle
import subprocess
import sys
import threading

import pytest

import keel
from keel._native import check, ffi, lib, output_of
from keel.config import cache_key


@pytest.fixture(autouse=True)
def no_earlier_settings():
    gc.collect()


def marked(name, value):
    return keel.Config(name, value, in_cache_key=True)


def test_the_key_has_the_marked_values_in_force():
    level, verbose = marked("level", 1), keel.Config("verbose", False)
    first, elsewhere, in_tasks = cache_key(), [], []
    verbose.set_global(True)
    assert cache_key() == first
    with level.scope(2):
        second = cache_key()
        keel.launch(lambda _: in_tasks.append(cache_key()))
        thread = threading.Thread(target=lambda: elsewhere.append(cache_key()))
        thread.start()
        thread.join()
    assert first != second and set(in_tasks) == {second} and elsewhere == [first]
    level.set_global(2)
    assert {first: 1, second: 2}[cache_key()] == 2


def test_values_compare_exactly():
    setting, keys = marked("setting", None), []
    for value in (1, 1.0, True, "1", 0.0, -0.0, float("nan"), [1], [1.0], (1,), None, keel.unset):
        setting.set_global(value)
        keys.append(cache_key())
        assert cache_key() == keys[-1]
    assert len(set(keys)) == len({key.fingerprint() for key in keys}) == len(keys)


def test_a_key_never_changes():
    passes = marked("passes", ["fold"])
    before, fingerprint = cache_key(), cache_key().fingerprint()
    passes.value.append("fuse")
    assert cache_key() != before and before.fingerprint() == fingerprint
    passes.value.pop()
    assert cache_key() == before == copy.deepcopy(before)
    with pytest.raises(AttributeError):
        before._text = ""
    with pytest.raises(TypeError, match="pickle its fingerprint"):
        pickle.dumps(before)


def test_names_count_but_the_order_of_making_does_not():
    def key_of(**values):
        _alive = [marked(name, value) for name, value in values.items()]
        return cache_key()

    assert key_of(a=1, b=2) == key_of(b=2, a=1) != key_of(a=2, b=1)
    assert key_of(a=1) != key_of(b=1) != key_of() == cache_key()


def test_two_settings_of_one_name_both_count_but_have_no_fingerprint():
    one, other = marked("twin", 1), marked("twin", 2)
    with one.scope(2), other.scope(1):
        swapped = cache_key()
    assert swapped != cache_key()
    with pytest.raises(keel.Error, match="2 settings in the cache key are named 'twin'"):
        swapped.fingerprint()
    del other
    assert len(cache_key().fingerprint()) == 16


def test_a_setting_counts_once_for_as_long_as_any_copy_lives():
    without, original = cache_key(), marked("level", 1)
    first = cache_key()
    copied, _unmarked = copy.copy(copy.copy(original)), copy.copy(keel.Config("verbose", False))
    assert cache_key().fingerprint() == first.fingerprint()
    with copied.scope(2):
        second = cache_key()
    del original
    gc.collect()
    assert cache_key() == first != second
    with copied.scope(2):
        assert cache_key() == second
    del copied
    gc.collect()
    assert cache_key() == without


def test_an_object_counts_by_identity_and_has_no_fingerprint():
    hook, keys = marked("hook", None), set()
    for _ in range(20):
        hook.set_global(object())
        keys |= {cache_key(), cache_key()}
    assert len(keys) == 20
    with pytest.raises(keel.Error, match="setting 'hook' has no stable form") as refused:
        cache_key().fingerprint()
    assert refused.value.status == keel.Status.UNSUPPORTED


def test_a_class_that_is_defined_again_is_another(monkeypatch):
    setting, keys = marked("kind", None), []
    for _ in range(2):
        monkeypatch.setitem(globals(), "Redefined", type("Redefined", (), {}))
        setting.set_global(globals()["Redefined"])
        keys.append(cache_key())
    assert keys[0] != keys[1] and keys[0].fingerprint() == keys[1].fingerprint()


def test_native_options_are_part_of_the_key():
    def number(value):
        return ffi.new("keel_config_value *", {"type": lib.KEEL_CONFIG_TYPE_INT, "integer": value})

    flags = lib.KEEL_CONFIG_REGISTER | lib.KEEL_CONFIG_IN_CACHE_KEY
    options = ffi.new("keel_config_options *", [ffi.sizeof("keel_config_options"), flags])
    keys = [cache_key()]
    option = output_of("keel_config *", lib.keel_config_new, b"level", number(1), options)
    try:
        keys.append(cache_key())
        check(lib.keel_config_set_local(option, number(2)))
        keys.append(cache_key())
    finally:
        lib.keel_config_free(option)
    assert len(set(keys)) == len({key.fingerprint() for key in keys}) == 3
    assert cache_key() == keys[0]


PROGRAM = """
import enum, keel, numpy
Mode = enum.Enum("Mode", ["FAST"])
values = {
    "axes": {"x", "y", "z"},
    "é": [None, True, -1, 2**70, 0.5, 1j, "é", b"a", {"k": (1,)}],
    "mode": Mode.FAST,
    "types": (numpy.float32, numpy.dtype("<i2"), numpy.int8(1), numpy.ones(2, "u1")),
}
settings = [keel.Config(name, values[name], in_cache_key=True) for name in set(values)]
print(keel.config.cache_key().fingerprint().hex())
"""


@pytest.mark.parametrize("seed", ["1", "2", "3"])
def test_every_process_gives_the_recorded_fingerprint(seed):
    environment = os.environ | {"PYTHONHASHSEED": seed}
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True)
    assert printed == "7f8c44d9d686e13d6f9cda7f259e1068\n"
