"""The values in the recorded files of `pickles/`, which are never recorded again.

`python pickled_values.py FUNCTION` records what a new function returns.
"""

import pickle
import sys
from pathlib import Path

import keel
from keel.allocator import Backend, Settings
from keel.device import DeviceCache, DeviceClass, DeviceName, DeviceSet, PickError, PickReason
from keel.graph import Access, Builder, Effect

FOLDER = Path(__file__).with_name("pickles")
PROTOCOLS = 0, 4


def closed(handle):
    handle.close()
    return handle


def unversioned():
    """Recorded with the package of commit e6ea27f."""
    enums = keel.Status, keel.Schedule, keel.Placement, keel.WaitPolicy
    return {
        "enums": [Access.WRITE, Backend.MALLOC_ASYNC, DeviceClass.GPU, PickReason.MULTIPLE_CPU]
        + [list(kind)[1] for kind in enums],
        "unset": keel.unset,
        "error": keel.Error(keel.Status.LIMIT, "too many"),
        "pick error": PickError(keel.Status.CONFLICT, "two GPUs", PickReason.MULTIPLE_GPU, (0, 2)),
        "names": [DeviceName(text) for text in ("", "/job:a/task:1/gpu:0", "/device:*:3")],
        "cpu": keel.topology.Cpu(1, 2, 3, 4, 5),
        "effects": [Effect(Access.READ), Effect(Access.WRITE, 1), Effect(Access.READ, result=0)],
        "closed": [closed(Settings()), closed(Builder().finish([]))],
    }


def unversioned_readings():
    """Recorded with the package of commit b79624b."""
    return {
        "priority": keel.Priority.LOW,
        "counters": keel.Counters(launches=1, wake_ups=2, region_threads=3),
        "report": keel.Report(("NumPy",), {"TVM": "it is busy"}),
    }


def version_1():
    settings = Settings("expandable_segments:True,expandable_segments_reserve_by_class:[a:2G]")
    settings.apply("max_split_size_mb = 128; roundup_power2_divisions:[256:1,512:2,>:4]")
    cache = DeviceCache()
    sets = DeviceSet(cache, ["/cpu:0", "cuda:1", "/gpu:1"]), DeviceSet(cache, ["TPU:0", "cuda:1"])
    others = {"settings": settings, "graph": loop(), "cache": cache, "sets": sets}
    return unversioned() | unversioned_readings() | others


def loop(step="add"):
    """A graph with one of everything, an unused node and a late input among them."""
    builder = Builder()
    x = builder.add_input("f32[]")
    body = builder.finish(builder.add_node(step, [x, x], ["f32[]"]))
    ref = builder.add_extern("ref<f32>", "naïve")
    builder.add_constant("u8[3]", b"\0\xff\0")
    x = builder.add_input("f32[]")
    _, made = builder.add_node(
        "new", [], ["f32[]", "ref"], effects=[Effect(Access.WRITE, result=1)]
    )
    effects = [Effect(Access.READ, operand=3), Effect(Access.WRITE), Effect(Access.WRITE, 1)]
    attributes = {"z": "é", "a": b"\0\x80", "": b""}
    results = builder.add_node(
        "while",
        [x, made, ref, ref],
        ["f32[]", "i1"],
        attributes=attributes,
        regions=[body, Builder().finish([]), body],
        effects=effects,
    )
    return builder.finish([results[1], x, results[0]])


if __name__ == "__main__":
    for protocol in PROTOCOLS:
        with open(FOLDER / f"{sys.argv[1]}.{protocol}.pickle", "xb") as file:
            pickle.dump(globals()[sys.argv[1]](), file, protocol)
