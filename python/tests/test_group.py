import contextvars
import ctypes
import gc
import signal
import sys
import threading
import traceback
import weakref

import pytest

import keel
from keel._native import ffi

NATIVE = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.POINTER(ctypes.c_ubyte))


class Token:
    pass


def throw(error, *_):
    raise error


def test_jobs_come_from_any_thread_and_from_jobs():
    leaves = []

    def split(depth):
        if depth == 0:
            leaves.append(1)
        for _ in range(2 if depth else 0):
            group.run(split, depth - 1)

    with keel.TaskGroup() as group:
        thread = threading.Thread(target=group.run, args=(split, 5))
        thread.start()
        group.run(split, 5, label="split")
        thread.join()
    assert len(leaves) == 64


def test_a_wait_helps_when_no_worker_is_free(pool, busy):
    sizes = []
    with busy():
        group = keel.TaskGroup(pool=pool)
        group.run(lambda: sizes.append(keel.num_threads()))
        assert group.wait() is True
    assert sizes == [1]
    assert pool.counters().jobs_on_waiters == 1


def test_groups_nest_on_one_thread(pool):
    def count(depth, into):
        into.append(depth)
        with keel.TaskGroup(pool=pool) as group:
            for _ in range(2 if depth else 0):
                group.run(count, depth - 1, into)

    count(5, calls := [])
    assert len(calls) == 63


def test_urgent_jobs_go_first(pool, busy):
    order, ended = [], threading.Semaphore(0)
    with busy():
        for priority in sorted(keel.Priority):
            group = keel.TaskGroup(priority=priority, pool=pool)
            group.run(lambda priority: (order.append(priority.name), ended.release()), priority)
    for _ in keel.Priority:
        ended.acquire()
    assert order == ["HIGH", "NORMAL", "LOW"]


def test_the_first_failure_is_raised_and_the_group_is_reusable(pool):
    started = threading.Event()

    def second():
        started.set()
        while not group.is_cancelled:
            pass
        raise ValueError("second")

    group = keel.TaskGroup(pool=pool)
    group.run(second)
    started.wait()
    group.run(throw, KeyError("first"))
    with pytest.raises(KeyError, match="first") as raised:
        group.wait()
    assert traceback.extract_tb(raised.tb)[-1].name == "throw"
    assert not group.is_cancelled
    group.run((ran := []).append, 1)
    assert (group.wait(), ran) == (True, [1])


def test_cancelling_drops_jobs_until_the_next_wait(pool, busy):
    group, ran = keel.TaskGroup(pool=pool), []
    with busy():
        group.run(ran.append, "before")
        group.cancel()
        group.run(ran.append, "after")
        assert group.is_cancelled
        assert group.wait() is False
    group.run(ran.append, "again")
    assert (group.wait(), group.is_cancelled, ran) == (True, False, ["again"])


def test_a_block_raises_its_jobs_failure():
    with pytest.raises(SystemExit), keel.TaskGroup() as group:
        group.run(sys.exit)


def test_a_block_that_raises_cancels_waits_and_keeps_its_exception():
    started, seen = threading.Event(), []

    def job():
        started.set()
        while not group.is_cancelled:
            pass
        seen.append("cancelled")
        raise ValueError("the job's")

    with pytest.raises(KeyError), keel.TaskGroup() as group:
        group.run(job)
        started.wait()
        raise KeyError("the block's")
    assert seen == ["cancelled"]


@pytest.mark.parametrize("fate", ["runs", "fails", "is dropped"])
def test_a_job_lets_go_of_what_it_was_given(fate, pool, busy):
    group, token, outcome = keel.TaskGroup(pool=pool), Token(), None
    references = sys.getrefcount(token)
    with busy():
        group.run(lambda _: 1 / (fate != "fails"), token)
        assert sys.getrefcount(token) > references
        if fate == "is dropped":
            group.cancel()
        try:
            outcome = group.wait()
        except ZeroDivisionError:
            outcome = "raised"
    assert outcome == {"runs": True, "fails": "raised", "is dropped": False}[fate]
    assert sys.getrefcount(token) == references


def test_finished_jobs_leave_nothing_behind(pool):
    group, ended = keel.TaskGroup(pool=pool), threading.Semaphore(0)
    gc.collect()
    before = sys.getallocatedblocks()
    for _ in range(3000):
        group.run(ended.release)
    for _ in range(3000):
        ended.acquire()
    assert sys.getallocatedblocks() - before < 1000


def test_a_backlog_that_does_not_shrink_does_not_stop_its_submitter(pool, busy):
    ran = []
    with busy(), keel.TaskGroup(pool=pool) as group:
        for number in range(5000):
            group.run(ran.append, number)
        assert ran == []
    assert sorted(ran) == list(range(5000))


def test_a_job_has_its_submitters_mask_and_a_copy_of_its_context(pool, busy):
    variable, seen = contextvars.ContextVar("variable"), []

    def job():
        seen.append((variable.get(), signal.pthread_sigmask(signal.SIG_BLOCK, [])))
        variable.set("the job's")

    with busy(), keel.TaskGroup(pool=pool) as group:
        variable.set("at submission")
        before = signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGUSR2])
        group.run(job)
        group.run(job)
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
        variable.set("later")
    assert seen == [("at submission", {signal.SIGUSR2})] * 2
    assert variable.get() == "later"


def test_a_native_job_runs_without_the_gil():
    group = keel.TaskGroup()
    # It ignores a job's arguments, and returns 1, a failure, if the thread has the GIL.
    group.run(ctypes.CFUNCTYPE(ctypes.c_int)(("PyGILState_Check", ctypes.pythonapi)))
    assert group.wait()


def test_a_native_job_keeps_its_function_and_data_until_it_ends(pool, busy):
    group = keel.TaskGroup(pool=pool)
    body, data = NATIVE(lambda _, data: data[0]), (ctypes.c_ubyte * 1)(7)
    watched = [weakref.ref(body), weakref.ref(data)]
    with busy():
        group.run(body, data=data)
        del body, data
        assert all(reference() is not None for reference in watched)
        with pytest.raises(keel.Error, match="failed with code 7"):
            group.wait()
    gc.collect()
    assert [reference() for reference in watched] == [None, None]


def test_a_job_cannot_wait_for_its_own_group():
    group = keel.TaskGroup()
    for job in group.wait, lambda: keel.launch(lambda _: group.wait(), 2):
        group.run(job)
        with pytest.raises(keel.Error, match="from one of its own jobs"):
            group.wait()


def test_closing_waits_and_then_refuses_every_use(pool, busy):
    group, ran = keel.TaskGroup(pool=pool), []
    with busy():
        group.run(ran.append, 1)
        group.close()
        assert ran == [1]
    group.close()
    uses = [lambda: group.run(int), lambda: group.is_cancelled]
    for use in *uses, group.wait, group.cancel, group.__enter__:
        with pytest.raises(keel.Error, match="TaskGroup is closed"):
            use()


def test_bad_input_is_refused():
    with pytest.raises(keel.Error, match="unknown priority 5"):
        keel.TaskGroup(5)
    with keel.TaskGroup() as group:
        with pytest.raises(TypeError, match="must be callable"):
            group.run(3)
        with pytest.raises(TypeError, match="data is for a native body"):
            group.run(int, data=bytearray(1))
        with pytest.raises(TypeError, match="no arguments but data"):
            group.run(NATIVE(max), 1)
        with pytest.raises(keel.Error, match="null pointer"):
            group.run(ffi.NULL)
        with pytest.raises(keel.Error, match="label has a NUL"):
            group.run(int, label="a\0")
