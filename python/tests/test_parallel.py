import ctypes
import multiprocessing
import operator
import signal
import subprocess
import sys
import threading

import cffi
import numba
import numpy as np
import pytest
import threadpoolctl
from numba import types

import keel
import keel.threadpoolctl

RANGE_BODY = types.intc(types.int64, types.int64, types.intc, types.CPointer(types.float64))


@pytest.fixture(scope="module")
def square():
    @numba.cfunc(RANGE_BODY)
    def body(begin, end, slot, values):
        for i in range(begin, end):
            values[i] *= values[i]
        return 0

    return body


def test_a_program_that_a_task_starts_can_be_terminated():
    statuses = []

    def body(task):
        task.barrier()
        with subprocess.Popen(["sleep", "30"]) as program:
            program.terminate()
        statuses.append(program.returncode)

    keel.launch(body, 3)
    assert statuses == [-signal.SIGTERM] * 3


def test_a_body_has_its_callers_signal_mask():
    masks = []

    def body(task):
        task.barrier()
        masks.append(signal.pthread_sigmask(signal.SIG_BLOCK, []))

    before = signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGUSR2])
    try:
        keel.launch(body, 3)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
    assert masks == [{signal.SIGUSR2}] * 3


def test_tasks_meet_on_threads_of_their_own():
    threads = {}

    def body(task):
        task.barrier()
        threads[task.id, task.count] = threading.get_ident()

    keel.launch(body, 5)
    assert sorted(threads) == [(id, 5) for id in range(5)]
    assert len(set(threads.values())) == 5


def test_an_exception_on_a_worker_reaches_the_caller():
    def body(task):
        task.barrier()
        if task.id == 2:
            raise KeyError("mine")
        task.barrier()

    with pytest.raises(KeyError, match="mine"):
        keel.launch(body, 3)
    with pytest.raises(ZeroDivisionError):
        keel.parallel_for(0, 10, lambda begin, end, slot: 1 / begin)


def test_python_loops():
    seen, tiles = [], []
    keel.parallel_for(-5, 95, lambda begin, end, slot: seen.extend(range(begin, end)), grain=7)
    assert sorted(seen) == list(range(-5, 95))
    keel.parallel_for_tiles((3, 4), (2, 0), lambda begin, end, slot: tiles.append((begin, end)))
    assert sorted(tiles) == [((0, 0), (2, 4)), ((2, 0), (3, 4))]
    spell = lambda begin, end: "abcdefghij"[begin:end]  # noqa: E731
    assert keel.parallel_reduce(0, 10, "", spell, operator.add) == "abcdefghij"
    assert keel.parallel_reduce(3, 3, "none", spell, operator.add) == "none"


@pytest.mark.parametrize("kind", ["numba", "ctypes", "cffi"])
def test_native_bodies(kind, square):
    values = np.arange(1000.0)
    body, data = {
        "numba": (square, values),
        "ctypes": (square.ctypes, values.ctypes.data_as(ctypes.POINTER(ctypes.c_double))),
        "cffi": (cffi.FFI().cast("int (*)(void)", square.address), values.ctypes.data),
    }[kind]
    keel.parallel_for(0, 1000, body, data=data)
    assert (values == np.arange(1000.0) ** 2).all()


def test_a_native_body_runs_without_the_gil():
    holds_gil = ctypes.CFUNCTYPE(ctypes.c_int)(("PyGILState_Check", ctypes.pythonapi))
    assert ctypes.pythonapi.PyGILState_Check() == 1
    # It ignores a task's arguments, and returns 1, a failure, if the thread has the GIL.
    keel.launch(holds_gil, 4)


def test_a_native_failure_gives_its_code():
    @numba.cfunc(types.intc(types.intc, types.voidptr, types.voidptr))
    def body(id, env, data):
        return 7 if id == 3 else 0

    with pytest.raises(keel.Error, match="task 3 failed with code 7"):
        keel.launch(body, 4)


def test_a_native_reduction():
    doubles = types.CPointer(types.float64)

    @numba.cfunc(types.intc(types.int64, types.int64, types.intc, doubles, doubles))
    def fold(begin, end, slot, total, values):
        for i in range(begin, end):
            total[0] += values[i]
        return 0

    @numba.cfunc(types.intc(doubles, doubles, doubles))
    def combine(total, following, values):
        total[0] += following[0]
        return 0

    assert keel.parallel_reduce(0, 100, np.zeros(1), fold, combine, data=np.arange(100.0)) == 4950
    with pytest.raises(TypeError, match="both"):
        keel.parallel_reduce(0, 100, np.zeros(1), fold, operator.add)


def test_bad_input_is_refused(square):
    with pytest.raises(keel.Error, match="num_task is -1"):
        keel.launch(print, -1)
    with pytest.raises(TypeError, match="not int"):
        keel.launch(3)
    with pytest.raises(TypeError, match="closure"):
        keel.launch(print, data=b"x")
    with pytest.raises(ValueError, match="contiguous"):
        keel.parallel_for(0, 2, square, data=np.zeros(4)[::2])
    with pytest.raises(ValueError, match="2 extents"):
        keel.parallel_for_tiles((1, 1), (1,), print)


def test_pools_and_limits():
    usual, counts = keel.num_threads(), set()
    with keel.Pool(5, name="mine") as pool:
        assert '"mine" has 5 threads' in keel.describe(pool)
        keel.launch(lambda task: counts.add(task.count), pool=pool)
        with pool.as_current(), keel.thread_limit(3):
            keel.launch(lambda task: counts.add(keel.num_threads()))
    assert counts == {5, 3}
    assert keel.num_threads() == usual
    with pytest.raises(keel.Error, match="closed"):
        keel.launch(print, pool=pool)


def test_configure_and_reset():
    usual = keel.num_threads()
    keel.configure(keel.Placement.SHARED, 7, keel.topology.allowed_cpus())
    assert keel.num_threads() == 7
    keel.reset()
    assert keel.num_threads() == usual


def test_threadpoolctl_sees_and_limits_keel():
    keel.threadpoolctl.register()
    keel.threadpoolctl.register()
    with keel.Pool(4) as pool, pool.as_current():
        (info,) = threadpoolctl.ThreadpoolController().select(user_api="keel").info()
        assert (info["num_threads"], info["version"]) == (4, keel.__version__)
        with threadpoolctl.threadpool_limits(3, user_api="keel"):
            assert keel.num_threads() == 3
        assert keel.set_thread_limit(0) == 0


@pytest.fixture
def process_limit_of_3():
    assert keel.set_process_thread_limit(3) == 0
    yield
    keel.set_process_thread_limit(0)


def test_the_lower_of_the_two_limits_holds(process_limit_of_3):
    with keel.Pool(5) as pool, pool.as_current():
        assert "the process has a thread limit of 3" in keel.describe()
        for own, expected in (0, 3), (2, 2), (4, 3):
            with keel.thread_limit(own):
                assert (keel.get_thread_limit(), keel.get_process_thread_limit()) == (own, 3)
                assert keel.num_threads() == expected
    with pytest.raises(keel.Error, match="limit is -1"):
        keel.set_process_thread_limit(-1)


def test_threadpoolctl_does_not_turn_the_process_limit_into_the_threads(process_limit_of_3):
    keel.threadpoolctl.register()
    with keel.Pool(5) as pool, pool.as_current():
        with threadpoolctl.threadpool_limits(2, user_api="keel"):
            assert keel.num_threads() == 2
        assert keel.set_process_thread_limit(0) == 3
        assert keel.num_threads() == 5


def meet_and_exit():
    keel.launch(keel.Task.barrier, 3)
    sys.exit(42)


@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_forked_child_launches():
    keel.launch(keel.Task.barrier, 3)
    child = multiprocessing.get_context("fork").Process(target=meet_and_exit)
    child.start()
    child.join()
    assert child.exitcode == 42
