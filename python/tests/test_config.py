import copy
import gc
import pickle
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

import keel
from keel._native import Relay, ffi, lib
from keel.config import Overrides


class Thing:
    def __init__(self, number=0):
        self.number = number


def on_a_thread(function, *args):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *args).result()


def test_an_override_wins_on_its_own_thread_until_it_is_unset():
    first, second = Thing(), Thing()
    config, namesake = keel.Config("thing", first), keel.Config("thing", 0)
    assert (config.name, config.value, config.get_local()) == ("thing", first, keel.unset)
    assert config.swap_local(None) is keel.unset
    config.set_global(second)
    assert (config.value, config.get_local(), config.get_global()) == (None, None, second)
    assert on_a_thread(lambda: config.value) is second
    assert namesake.value == 0
    assert config.swap_local(keel.unset) is None
    assert config.value is second


def test_unset_is_one_object_and_may_be_a_global_value():
    config = keel.Config("marker", 1)
    config.set_global(keel.unset)
    assert config.value is keel.unset is pickle.loads(pickle.dumps(keel.unset))


def test_misuse_is_refused():
    with pytest.raises(TypeError, match="name must be a str"):
        keel.Config(None, 1)
    with pytest.raises(keel.Error, match="4096"):
        keel.Config("x" * 4097, 1)
    with pytest.raises(TypeError, match=r"\.value"):
        bool(keel.Config("flag", False))


def test_scopes_nest_are_reentrant_and_end_on_an_exception():
    config = keel.Config("depth", 0)
    one = config.scope(1)
    with pytest.raises(KeyError), one:
        with config.scope(keel.unset):
            with one:
                assert config.value == 1
            assert config.value == 0
        assert config.value == 1
        raise KeyError
    assert config.get_local() is keel.unset


def test_one_scope_decorates_calls_that_overlap_on_several_threads():
    config = keel.Config("who", None)
    all_inside = threading.Barrier(4, timeout=60)

    @config.scope("inside")
    def inside():
        all_inside.wait()
        return config.value

    def work(number):
        config.set_local(number)
        return inside(), config.value

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [("inside", number) for number in range(4)]


def test_a_scope_that_is_closed_on_another_thread_leaves_that_thread_alone():
    config = keel.Config("who", None)

    def suspended():
        with config.scope("theirs"):
            yield

    generator = suspended()
    on_a_thread(next, generator)
    with config.scope("mine"):
        generator.close()
        assert config.value == "mine"


def test_captured_overrides_travel():
    config = keel.Config("depth", 0)
    with config.scope(1):
        overrides = Overrides()
    gc.collect()
    seen = on_a_thread(lambda: (overrides.run(lambda add: config.value + add, add=1), config.value))
    assert seen == (2, 0)


def test_tasks_see_their_callers_overrides():
    config, seen, relay = keel.Config("depth", 0), [], Relay()

    def task(task_id, env):
        lib.keel_parallel_barrier(task_id, env)
        seen.append((threading.get_ident(), config.swap_local(2)))

    callback = relay.callback("keel_parallel_lambda", lambda i, env, _: relay.run(task, i, env))
    with config.scope(1):
        relay.check(lib.keel_parallel_launch(callback, ffi.NULL, 3))
        assert config.value == 1
    assert list(dict(seen).values()) == [1, 1, 1]


def test_an_object_goes_when_it_is_replaced_or_its_config_goes():
    config = keel.Config("thing", Thing())
    replaced = weakref.ref(config.value)
    config.set_global(Thing())
    assert replaced() is None
    with config.scope(Thing()):
        scoped = weakref.ref(config.value)
    assert scoped() is None
    config.set_local(Thing())
    rest = weakref.ref(config.value), weakref.ref(config.get_global())
    del config
    assert [reference() for reference in rest] == [None, None]


@pytest.mark.parametrize("keep", [lambda config: config, copy.copy], ids=["original", "copy"])
def test_an_ended_threads_override_goes_at_a_collection(keep):
    config, thing = keep(keel.Config("thing", None)), Thing()
    reference = weakref.ref(thing)
    on_a_thread(config.set_local, thing)
    del thing
    # Python's join returns a moment before the thread has really ended.
    deadline = time.monotonic() + 60
    while reference() is not None:
        assert time.monotonic() < deadline
        gc.collect()


def test_a_cycle_through_a_config_is_collected_and_its_finalisers_can_use_it():
    seen = []

    class Owner:
        def __del__(self):
            self.config.set_local("late")
            seen.append((self.config.value, self.config.get_global() is self))

    config = keel.Config("owner", None)
    config.set_global(Owner())
    config.value.config = config
    del config
    gc.collect()
    assert seen == [("late", True)]


def test_a_value_that_is_replaced_in_the_middle_of_a_read_gives_the_new_one():
    config = keel.Config("thing", "old")

    class Interrupted(dict):
        def __getitem__(self, ticket):
            if self.get(ticket) == "old":
                config.set_global("new")
            return super().__getitem__(ticket)

    config._objects = Interrupted(config._objects)
    assert config.value == "new"


def test_reads_race_with_writes_and_collections():
    config, stop = keel.Config("thing", Thing()), threading.Event()
    alive = weakref.WeakSet()

    def read():
        latest = 0
        while not stop.is_set():
            number = config.value.number
            assert number >= latest
            latest = number
            with keel.Config("brief", number).scope(0), config.scope(Thing(-1)):
                assert config.value.number == -1

    with ThreadPoolExecutor(3) as pool:
        readers = [pool.submit(read) for _ in range(3)]
        try:
            for number in range(3000):
                alive.add(thing := Thing(number))
                config.set_global(thing)
                if number % 300 == 0:
                    gc.collect()
        finally:
            stop.set()
        for reader in readers:
            reader.result()
    gc.collect()
    assert list(alive) == [thing]


def test_the_interpreter_exits_cleanly_with_overrides_everywhere():
    script = """
import atexit, os, threading, keel
config = keel.Config("thing", [])
config.set_local(b"still there")
started = threading.Barrier(4)

def churn():
    config.set_local([])
    started.wait()
    while True:
        with config.scope([]):
            config.set_global(config.value)

class Late:
    def __del__(self, config=config, write=os.write):
        write(1, config.swap_local([]))

late = Late()
atexit.register(config.set_global, [])
for _ in range(3):
    # Their globals are not this module's, which would keep `late` alive.
    own = type(churn)(churn.__code__, {"config": config, "started": started})
    threading.Thread(target=own, daemon=True).start()
started.wait()
"""
    ended = subprocess.run(
        [sys.executable, "-X", "dev", "-c", script], capture_output=True, timeout=120
    )
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, b"still there", b"")
