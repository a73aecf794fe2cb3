import copy
import dataclasses
import enum
import functools
import multiprocessing
import os
import pickle
import random
import subprocess
import sys
import threading
import tracemalloc

import pickled_values
import pytest
from pickled_values import closed, loop, version_1

import keel
from keel._native import Handle, ffi
from keel._pickling import Stored, refusing, second_reference
from keel.allocator import Settings
from keel.device import DeviceCache, DeviceName, DeviceSet
from keel.graph import Access, Builder, Effect, Graph
from keel.topology import Cpu


def repickle(value, protocol=None):
    return pickle.loads(pickle.dumps(value, protocol))


DEEP = {
    f"protocol {protocol}": functools.partial(repickle, protocol=protocol)
    for protocol in range(pickle.HIGHEST_PROTOCOL + 1)
} | {"deepcopy": copy.deepcopy}
every_deep_way = pytest.mark.parametrize("clone", DEEP.values(), ids=DEEP)
every_way = pytest.mark.parametrize("clone", [*DEEP.values(), copy.copy], ids=[*DEEP, "copy"])


def seen(value):
    """All that a user can see of `value`, as data that compares."""
    match value:
        case dict():
            shown = {key: seen(item) for key, item in value.items()}
        case list() | tuple():
            shown = [seen(item) for item in value]
        case Handle(_owned=None):
            shown = "closed"
        case Settings():
            public = {name: getattr(value, name) for name in dir(Settings) if name[0] != "_"}
            shown = (
                {name: item for name, item in public.items() if not callable(item)},
                [value.divisions(2**power) for power in range(18, 38)],
                [value.reserve(2**36, name) for name in (None, "a", "b")],
            )
        case Graph():
            shown = value, value.fingerprint(), value.explain(loop("mul"))
        case DeviceCache():
            shown = [value.text(id) for id in range(len(value))]
        case DeviceSet():
            shown = list(value), seen(value.cache)
        case keel.Error():
            shown = value.args, str(value), vars(value)
        case _:
            shown = value
    return type(value), shown


@every_way
def test_every_value_survives(clone):
    for value in version_1().values():
        for item in value if isinstance(value, list | tuple) else [value]:
            assert seen(clone(item)) == seen(item)


@every_way
def test_every_member_of_every_enum_stays_itself(clone):
    modules = keel, keel.allocator, keel.config, keel.device, keel.graph
    kinds = {kind for m in modules for kind in vars(m).values() if isinstance(kind, enum.EnumType)}
    assert len(kinds) >= 10
    assert all(clone(member) is member for kind in kinds for member in kind)


@pytest.mark.parametrize("protocol", pickled_values.PROTOCOLS)
@pytest.mark.parametrize("name", ["unversioned", "unversioned_readings", "version_1"])
def test_recorded_pickles_load(name, protocol):
    recorded = (pickled_values.FOLDER / f"{name}.{protocol}.pickle").read_bytes()
    assert seen(pickle.loads(recorded)) == seen(getattr(pickled_values, name)())


def check_and_return(values):
    assert seen(values) == seen(version_1())
    return values


def test_values_go_to_a_spawned_process_and_back():
    with multiprocessing.get_context("spawn").Pool(1) as workers:
        returned = workers.apply_async(check_and_return, [version_1()]).get(60)
    assert seen(returned) == seen(version_1())


def test_values_go_through_joblib(tmp_path):
    pytest.importorskip("joblib")
    # In a process of its own, since joblib keeps its workers.
    script = """
import joblib, sys
from test_pickle import check_and_return, version_1
(returned,) = joblib.Parallel(2)([joblib.delayed(check_and_return)(version_1())])
joblib.dump(returned, sys.argv[1])
check_and_return(joblib.load(sys.argv[1]))
assert joblib.hash(returned["graph"]) == joblib.hash(version_1()["graph"])
"""
    command = [sys.executable, "-c", script, tmp_path / "dump"]
    assert subprocess.run(command, cwd=os.path.dirname(__file__), timeout=120).returncode == 0


ENTRIES = [
    *(f"large_segment_size_mb:{size}" for size in (11, 20, 64)),
    *(f"max_non_split_rounding_mb:{size}" for size in (20, 64, 2**64 - 1)),
    *(f"max_split_size_mb:{size}" for size in (20, 64, 2**64 - 1)),
    *(f"pinned_max_cached_size_mb:{size}" for size in (0, 2**64 - 1)),
    *(f"roundup_power2_divisions:{table}" for table in (1, "[4:2,64:0,>:8]", "[65536:4]")),
    *(f"expandable_segments_reserve:{size}" for size in ("1e-300", "40G")),
    *(f"expandable_segments_reserve_by_class:{table}" for table in ("[]", "[b:0.1,a:3G]")),
    *(f"per_process_memory_fraction:{share}" for share in (0, 0.1 + 0.2, 1)),
    *(f"backend:{name}" for name in ("native", "hipMallocAsync")),
    *(f"release_lock_on_hipmalloc = {flag}" for flag in ("on", "off")),
    "garbage_collection_threshold:0.7",
    "pinned_max_round_threshold_mb:3",
    "pinned_num_register_threads:8",
    "pinned_reserve_segment_size_mb:5",
]


def test_loaded_settings_take_later_strings_as_the_original_does():
    def outcome(settings, text):
        try:
            settings.apply(text)
        except keel.Error as error:
            return str(error), seen(settings)
        return seen(settings)

    draw, original = random.Random(1), Settings()
    for _ in range(500):
        loaded = repickle(original)
        assert seen(loaded) == seen(loaded.copy()) == seen(repickle(loaded)) == seen(original)
        text = ",".join(draw.sample(ENTRIES, draw.randrange(5)))
        assert outcome(loaded, text) == outcome(original, text)


def test_the_process_wide_settings_become_independent_ones():
    text = "no_such_key:1,backend:cudaMallocAsync"
    script = """
import keel, pickle, sys
sys.stdout.buffer.write(pickle.dumps(keel.allocator.Settings.process_wide()))
"""
    environment = os.environ | {"PYTORCH_CUDA_ALLOC_CONF": text}
    loaded = pickle.loads(subprocess.check_output([sys.executable, "-c", script], env=environment))
    assert (str(loaded), loaded.last_applied) == ("backend:cudaMallocAsync", text)
    before = seen(Settings.process_wide())
    loaded.apply("backend:native,max_split_size_mb:77")
    assert seen(Settings.process_wide()) == before


def test_settings_that_could_not_be_loaded_are_not_pickled():
    classes = ",".join(f"c{number}:1e15" for number in range(5000))
    with pytest.raises(keel.Error) as raised:
        pickle.dumps(Settings(f"expandable_segments_reserve_by_class:[{classes}]"))
    assert raised.value.status == keel.Status.LIMIT


@every_way
@pytest.mark.parametrize("make", [lambda: Settings("max_split_size_mb:64"), loop])
def test_closing_one_of_two_leaves_the_other(clone, make):
    original = make()
    clone(original).close()
    copied = clone(original)
    original.close()
    assert seen(copied) == seen(make())


def random_graph(seed):
    draw, graphs = random.Random(seed), []
    for _ in range(3):
        builder = Builder()
        values = [builder.add_input("t")]
        for _ in range(draw.randrange(12)):
            if draw.random() < 0.2:
                values.append(builder.add_input(draw.choice("tu")))
            operands, results = draw.choices(values, k=draw.randrange(4)), draw.randrange(3)
            places = [{}, *({"result": at} for at in range(results))]
            places += [{"operand": operands.index(value)} for value in set(operands)]
            values += builder.add_node(
                draw.choice("fg"),
                operands,
                ["t"] * results,
                attributes={"a": draw.randbytes(draw.choice([0, 1, 300]))},
                regions=draw.choices(graphs, k=draw.randrange(3)) if graphs else [],
                effects=[
                    Effect(draw.choice([*Access]), **p) for p in places if draw.random() < 0.3
                ],
            )
        graphs.append(builder.finish(draw.choices(values, k=2)))
    return graphs[-1]


def test_random_graphs_come_back_node_for_node():
    for seed in range(200):
        graph = random_graph(seed)
        loaded = repickle(graph)
        assert loaded == graph
        assert pickle.dumps(loaded) == pickle.dumps(graph)


def test_an_explanation_numbers_the_nodes_of_a_loaded_graph_alike():
    assert repickle(loop()).explain(loop("mul")).startswith("region 0 of node 3 (while)")


@every_deep_way
def test_the_deepest_shared_regions_are_stored_once(clone):
    graph = Builder().finish([])
    for _ in range(256):
        builder = Builder()
        outputs = builder.add_node("if", [], ["t"], regions=[graph, graph])
        graph.close()
        graph = builder.finish(outputs)
    assert len(pickle.dumps(graph)) < 256 * 100
    assert clone(graph) == graph


def test_a_long_chain_survives():
    builder = Builder()
    values = [builder.add_input("t")]
    for _ in range(30_000):
        values = builder.add_node("neg", values, ["t"])
    graph = builder.finish(values)
    assert repickle(graph) == graph


def test_a_constant_is_stored_once_as_it_was_added_and_python_keeps_no_copy():
    def holding(data):
        builder = Builder()
        return builder.finish([builder.add_constant("u8[]", data) for _ in range(3)])

    data = bytearray(2**20)
    tracemalloc.start()
    graph = holding(data)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    data[0] = 1
    assert peak < 2**19
    assert len(pickle.dumps(graph)) < 2**20 + 1000
    assert repickle(graph) == holding(bytes(2**20)) != holding(data)


@every_way
def test_a_merged_name_survives_though_it_is_too_long_to_parse(clone):
    name = DeviceName("/job:" + "a" * 4000).merge("/device:" + "B" * 4000)
    assert clone(name) == name


@every_deep_way
def test_sets_still_share_their_cache(clone):
    first, second = version_1()["sets"]
    third = DeviceSet(copy.copy(first.cache), ["/cpu:1"])
    one, two, three, cache = clone((first, second, third, first.cache))
    assert one.cache is two.cache is cache is not first.cache
    assert list(one & two) == [1]
    assert list(two | three) == [1, 3, 4]


@every_deep_way
def test_a_set_alone_is_usable(clone):
    original = version_1()["sets"][0]
    alone = clone(original)
    assert alone.cache.text(alone.pick()) == original.cache.text(original.pick())
    alone.add("/cpu:9")
    assert (list(alone), len(original.cache)) == ([0, 1, 2, 4], 4)


def test_a_shallow_copy_of_a_set_has_the_same_cache_and_its_own_ids():
    original = version_1()["sets"][0]
    copied = copy.copy(original)
    assert copied == original
    copied.discard(0)
    assert 0 in original


@every_deep_way
def test_a_cache_may_hold_its_own_set(clone):
    devices = DeviceSet(DeviceCache(), ["/cpu:0"])
    devices.cache.everything = devices
    copied = clone(devices)
    assert copied.cache.everything is copied


def subclass(base):
    """A class at the top of this module whose constructor a pickle cannot call."""

    def __init__(self, first, /, *args, **kwargs):
        base.__init__(self, *args, **kwargs)
        object.__setattr__(self, "slot", first)

    name = f"My{base.__name__}"
    body = {"__init__": __init__, "__slots__": ("slot",), "__module__": __name__}
    globals()[name] = type(name, (base,), body)
    return globals()[name]


SUBCLASSED = [
    subclass(Settings)([1], "max_split_size_mb:64"),
    subclass(Graph)([1], (LOOP := loop())._pointer, lambda _: None),
    subclass(Effect)([1], Access.READ, 2),
    subclass(DeviceName)([1], "/gpu:0"),
    subclass(DeviceCache)([1]),
    subclass(DeviceSet)([1], DeviceCache(), ["/gpu:0"]),
    subclass(Cpu)([1], 1, 2, 3, 4, 5),
    subclass(keel.Counters)([1], launches=3),
    subclass(keel.Report)([1], ("a",), {}),
]
every_class = pytest.mark.parametrize("value", SUBCLASSED, ids=lambda value: type(value).__name__)


@every_way
@every_class
def test_subclasses_keep_their_attributes_and_slots(clone, value):
    value.note = ["mine"]
    copied = clone(value)
    assert (seen(copied), copied.slot, copied.note) == (seen(value), [1], ["mine"])
    assert (copied.note is value.note) == (clone is copy.copy)


@every_deep_way
@pytest.mark.parametrize("make", [loop, lambda: DeviceName("/gpu:0")])
def test_a_value_may_be_a_key_in_its_own_attribute(clone, make):
    value = make()
    value.table = {value: 1}
    copied = clone(value)
    assert next(iter(copied.table)) is copied
    assert copied.table[value] == 1


class Guarded(DeviceSet):
    def __getstate__(self):
        return {name: item for name, item in vars(self).items() if name != "guard"}

    def __setstate__(self, state):
        vars(self).update(state, guard="new")


@dataclasses.dataclass(frozen=True, slots=True)
class Timed(keel.Counters):
    seconds: float = 0


@every_way
def test_a_subclass_may_choose_its_own_state(clone):
    devices = Guarded(DeviceCache(), ["/gpu:0"])
    devices.guard = threading.Lock()
    assert (list(clone(devices)), clone(devices).guard) == ([0], "new")
    assert clone(Timed(2.5, launches=1)) == Timed(2.5, launches=1)


@every_way
def test_a_raised_error_keeps_its_fields_and_notes(clone):
    with pytest.raises(keel.device.PickError) as raised:
        DeviceSet(DeviceCache(), ["/gpu:0", "/gpu:1"]).pick()
    raised.value.add_note("while placing")
    assert seen(clone(raised.value)) == seen(raised.value)


class Forged:
    """Pickles as `value` does, with other arguments after the class."""

    def __init__(self, value, *arguments):
        self._reduced = value.__reduce__()[0], (type(value), *arguments)

    def __reduce__(self):
        return self._reduced


def refusal(value, *arguments):
    with pytest.raises(keel.Error, match=f"the pickled {type(value).__name__} ") as raised:
        repickle(Forged(value, *arguments))
    return raised.value.status


def fields_of(value):
    return value.__reduce__()[1][2]


@every_class
def test_an_unknown_version_is_refused(value):
    for version in 0, 2, "1", None:
        assert refusal(value, version, fields_of(value)) == keel.Status.UNSUPPORTED
    assert refusal(value, 2, "other", "arguments") == keel.Status.UNSUPPORTED


@every_class
def test_other_fields_are_refused(value):
    for fields in None, [1], fields_of(value) | {"later": 1}:
        assert refusal(value, 1, fields) == keel.Status.ARGUMENT


@pytest.mark.parametrize(
    ("value", "damage"),
    [
        (Settings(), {"text": "max_split_size_mb:1"}),
        (Settings(), {"text": None}),
        (Settings(), {"last_applied": 3}),
        (DeviceName(""), {"text": "/gpu:0/cpu:0"}),
        (DeviceName(""), {"text": None}),
        (DeviceCache(), {"names": ["/gpu:0", "/gpu:0"]}),
        (DeviceCache(), {"names": "gpu"}),
        (DeviceSet(DeviceCache()), {"ids": [0]}),
        (DeviceSet(DeviceCache()), {"ids": ["/gpu:0"]}),
        (DeviceSet(DeviceCache()), {"cache": None}),
        (Effect(Access.READ, 0), {"result": 0}),
        (loop(), {"data": None}),
        (loop(), {"data": bytes(4)}),
        (loop(), {"fingerprint": bytes(16)}),
    ],
)
def test_a_damaged_field_is_refused(value, damage):
    assert refusal(value, 1, fields_of(value) | damage) == keel.Status.ARGUMENT


def test_damage_to_a_graph_never_gives_another_graph():
    graph = loop()
    fields = fields_of(graph)
    data = fields["data"]
    for at in range(len(data)):
        assert refusal(graph, 1, fields | {"data": data[:at]}) == keel.Status.ARGUMENT
        flipped = data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]
        try:
            assert repickle(Forged(graph, 1, fields | {"data": flipped})) == graph
        except keel.Error as error:
            assert "damaged" in str(error)
    assert refusal(graph, 1, fields | {"data": data + b"\0"}) == keel.Status.ARGUMENT


def test_every_versioned_class_is_tested_above():
    def below(cls):
        return {cls}.union(*map(below, cls.__subclasses__()))

    ours = {cls for cls in below(Stored) if cls.__module__.startswith("keel.")}
    public = {cls for cls in ours if cls.__module__ != "keel._pickling"}
    assert public == {type(value).__base__ for value in SUBCLASSED}


@every_deep_way
def test_a_builder_says_what_to_send(clone):
    with pytest.raises(TypeError, match=r"cannot pickle this Builder: .* Send the Graph"):
        clone(Builder())


def test_a_shallow_copy_of_a_builder_adds_to_the_same_graph():
    builder = Builder()
    with copy.copy(builder) as copied:
        copied.add_input("t")
    assert builder.add_input("t") == 1


class Threads(Handle):
    __getstate__ = refusing("they live here", unless_closed=True)
    __copy__ = second_reference


@every_deep_way
def test_a_refusal_can_let_a_closed_handle_through(clone):
    threads = Threads(ffi.cast("void *", 8), lambda _: None)
    with pytest.raises(TypeError, match="cannot pickle this Threads: they live here"):
        clone(threads)
    assert seen(clone(closed(copy.copy(threads)))) == (Threads, "closed")


def a_task():
    tasks = []
    keel.launch(tasks.append, 1)
    return tasks[0]


SHARED_BY_COPY = [
    lambda: keel.Pool(1),
    lambda: keel.Config("depth", 0),
    lambda: keel.Config("depth", 0).scope(1),
    lambda: keel.thread_limit(1),
    keel.config.Overrides,
    a_task,
]


@pytest.mark.parametrize("make", [*SHARED_BY_COPY, keel.TaskGroup, keel.Executor])
def test_what_belongs_to_the_process_says_what_to_send(make):
    value = make()
    for clone in pickle.dumps, copy.deepcopy:
        with pytest.raises(TypeError, match=rf"this {type(value).__name__}: .* process.*\. Send "):
            clone(value)
    if make in SHARED_BY_COPY:
        assert vars(copy.copy(value)) == vars(value)
