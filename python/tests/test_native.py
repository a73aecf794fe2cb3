import gc
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import keel
from keel._native import Handle, Relay, c_text, check, ffi, lib


def test_an_error_has_its_status_and_message_and_can_be_pickled():
    with pytest.raises(keel.Error) as raised:
        check(lib.keel_fail("naïve".encode()))
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.status, str(error)) == (keel.Status.CALLBACK, "naïve")


def test_status_names_every_error_in_the_header():
    declared = {name for name in dir(lib) if name.startswith("KEEL_ERROR_")}
    assert {f"KEEL_ERROR_{status.name}" for status in keel.Status} == declared


def test_text_must_be_a_str_without_a_nul():
    with pytest.raises(keel.Error, match="name has a NUL at byte 1"):
        c_text("a\0b", "name")
    with pytest.raises(TypeError, match="name must be a str, not int"):
        c_text(3, "name")


def test_a_closed_handle_is_freed_once_and_only_when_unused():
    freed = []
    with Handle(ffi.cast("void *", 8), freed.append) as handle:
        in_use = handle._pointer
    assert not freed
    del in_use
    handle.close()
    assert len(freed) == 1
    with pytest.raises(keel.Error, match="Handle is closed"):
        _ = handle._pointer


def throw(error):
    raise error


def test_a_relay_keeps_the_lowest_rank_and_a_broken_barrier_last():
    relay = Relay()
    relay.run(throw, keel.Error(keel.Status.BARRIER, "broken"), rank=0)
    relay.run(throw, ValueError(), rank=2)
    status = relay.run(throw, KeyError("lowest"), rank=1)
    with pytest.raises(KeyError, match="lowest"):
        relay.check(status)
    relay.check(relay.run(int))


def test_a_relay_never_loses_an_interrupt():
    relay = Relay()
    relay.run(throw, ValueError(), rank=-1)
    status = relay.callback("int(void)", lambda: throw(KeyboardInterrupt()))()
    assert status == keel.Status.CALLBACK
    with pytest.raises(KeyboardInterrupt):
        relay.check(status)


def test_a_keel_that_is_already_loaded_is_shared(tmp_path):
    bundled = Path(keel.__file__).parent / "lib/libkeel.so.0"
    script = """
import ctypes, sys
host = ctypes.CDLL(sys.argv[1])
from keel._native import borrowed_text, lib
host.keel_fail(b"from the host")
assert borrowed_text(lib.keel_last_error()) == "from the host"
"""
    subprocess.run([sys.executable, "-c", script, shutil.copy(bundled, tmp_path)], check=True)


def test_a_handle_in_a_garbage_cycle_outlives_the_finalisers_that_use_it():
    events = []

    class User:
        def __del__(self):
            events.append("used")

    handle = Handle(ffi.cast("void *", 8), lambda _: events.append("freed"))
    user = User()
    user.cycle = user, handle
    del handle, user
    gc.collect()
    assert events == ["used", "freed"]
