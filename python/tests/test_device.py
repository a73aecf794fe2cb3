import copy
import gc
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import keel
from keel.device import DeviceCache, DeviceClass, DeviceName, DeviceSet, PickError, PickReason


def test_a_name_has_optional_fields():
    name = DeviceName("job:a/task:0/cuda:1")
    gc.collect()
    assert (name.job, name.replica, name.task, name.type, name.index) == ("a", None, 0, "GPU", 1)
    assert name.device_class is DeviceClass.GPU
    assert str(name) == "/job:a/task:0/device:GPU:1"
    assert DeviceName("/").type is None


def test_names_are_values():
    assert len({DeviceName(text) for text in ["gpu:0", "/device:GPU:0", "gpu", "/"]}) == 3
    typeless = DeviceName("/job:a/device:*:3")
    assert typeless != DeviceName("/job:a")
    assert pickle.loads(pickle.dumps(typeless)) == typeless
    assert repr(typeless) == "DeviceName('/job:a/device:*:3')"


def test_names_compare_and_merge():
    first = DeviceName("gpu:0")
    assert DeviceName("gpu").is_specification(first)
    assert not first.is_specification("gpu")
    assert first.is_compatible("/job:a")
    assert not first.is_compatible("gpu:1")
    assert first.merge("/job:a") == DeviceName("/job:a/gpu:0")
    assert first.merge("gpu:1", soft=True) == DeviceName("gpu")
    with pytest.raises(keel.Error, match="the index is 0") as raised:
        first.merge("gpu:1")
    assert raised.value.status == keel.Status.CONFLICT


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("/gpu:4294967296", "byte 5"),
        ("/gpu:0\0", "NUL at byte 6"),
        ("/job:\ud800", "not UTF-8"),
        ("/job:" + "j" * 5000, "4096 bytes"),
    ],
    ids=["overflow", "nul", "surrogate", "long"],
)
def test_bad_names_are_refused(text, message):
    cache = DeviceCache()
    for read in (DeviceName, cache.intern):
        with pytest.raises(keel.Error, match=message):
            read(text)
    assert len(cache) == 0


def test_a_cache_gives_back_text_and_names():
    cache = DeviceCache()
    assert [cache.intern(text) for text in ["tpu:3", "cpu", "tpu:3"]] == [0, 1, 0]
    assert cache.text(0) == "tpu:3"
    assert cache.name(0) == DeviceName("/device:TPU:3")


@pytest.mark.parametrize("id", [-1, 1, 2**32, 2**70])
def test_an_id_that_was_never_given_is_not_found(id):
    devices = DeviceSet(DeviceCache(), ["cpu"])
    assert id not in devices
    for use in (devices.add, devices.discard, devices.cache.text, devices.cache.name):
        with pytest.raises(keel.Error, match=f"no device has the id {id}") as raised:
            use(id)
        assert raised.value.status == keel.Status.NOT_FOUND


def test_set_operations():
    cache = DeviceCache()
    low, high = DeviceSet(cache, ["cpu:0", "gpu:0"]), DeviceSet(cache, ["gpu:1", 1])
    assert list(low | high) == [0, 1, 2]
    assert list(low & high) == [1]
    emptied = copy.copy(low)
    assert emptied == low
    for id in emptied:
        emptied.discard(id)
    assert not emptied
    assert emptied != low
    assert (len(low), 1 in low, 2 in low, str(low)) == (2, True, False, "[cpu:0,gpu:0]")


def test_sets_refuse_what_is_not_theirs():
    devices = DeviceSet(DeviceCache())
    with pytest.raises(keel.Error, match="different caches"):
        devices |= DeviceSet(DeviceCache())
    with pytest.raises(TypeError, match="expected a DeviceSet"):
        devices &= {0}
    with pytest.raises(TypeError, match="not one str"):
        DeviceSet(devices.cache, "gpu:0")


def test_a_failed_pick_has_a_reason_and_a_clash():
    devices = DeviceSet(DeviceCache(), ["cpu:0", "tpu:0"])
    assert devices.pick(allow_mixing=True) == devices.maybe_pick(allow_mixing=True) == 1
    assert devices.maybe_pick() is None
    with pytest.raises(PickError, match='"tpu:0" and "cpu:0"') as raised:
        devices.pick()
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.reason, error.clash) == (PickReason.UNKNOWN_AND_CPU, (1, 0))
    with pytest.raises(PickError) as raised:
        DeviceSet(devices.cache).pick()
    assert (raised.value.reason, raised.value.clash) == (PickReason.EMPTY_SET, ())


def test_threads_share_a_cache_and_sets():
    cache = DeviceCache()
    sets = DeviceSet(cache), DeviceSet(cache)

    def fill(thread):
        own, other = sets[thread % 2], sets[1 - thread % 2]
        for index in range(thread, 2000, 8):
            own.add(f"gpu:{index}")
            other |= own

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(fill, range(8)))
    assert list(sets[0]) == list(sets[1]) == list(range(2000))
