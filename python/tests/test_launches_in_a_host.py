"""What Ctrl-C, an exit, the collector, greenlets and sub-interpreters do to launches and loops."""

import subprocess

import pytest
from programs import run

# Each calls `body` 400 times.
CALLS = {
    "launch": "keel.launch(body, 400, data=data)",
    "for": "keel.parallel_for(0, 400, body, data=data)",
    "tiles": "keel.parallel_for_tiles([20, 20], [1, 1], body, data=data)",
    "reduce": "keel.parallel_reduce(0, 400, bytearray(1), body, combine, data=data, grain=1)",
}
EACH_CALL = pytest.mark.parametrize("name", CALLS)

NATIVE = r"""
#include <signal.h>
#include <unistd.h>
static int count(int* calls) {
  if (__atomic_add_fetch(calls, 1, __ATOMIC_RELAXED) == 3) kill(getpid(), SIGINT);
  return usleep(20000), 0;
}
int of_launch(int id, void* env, void* data) { return count(data); }
int of_for(long begin, long end, int slot, void* data) { return count(data); }
int of_tiles(long* begin, long* end, int slot, void* data) { return count(data); }
int of_reduce(long begin, long end, int slot, void* value, void* data) { return count(data); }
int combine(void* value, void* next, void* data) { return 0; }
"""


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    path = tmp_path_factory.mktemp("native") / "bodies.so"
    command = ["cc", "-xc", "-", "-shared", "-fPIC", "-o", path]
    subprocess.run(command, input=NATIVE, text=True, check=True)
    return path


@EACH_CALL
def test_ctrl_c_stops_python_bodies(name):
    program = f"""
calls, data, combine = [], None, max
def body(*_):
    calls.append(1)
    if threading.current_thread() is threading.main_thread():
        signal.raise_signal(signal.SIGINT)
    time.sleep(0.02)
try:
    with keel.Pool(2).as_current(): {CALLS[name]}
except KeyboardInterrupt: say(len(calls) < 20)
"""
    assert run(program) == ["True"]


@EACH_CALL
def test_ctrl_c_stops_native_bodies(name, native):
    # A loop over a range has only a few dozen chunks.
    program = f"""
import ctypes
library, data = ctypes.CDLL({str(native)!r}), ctypes.c_int()
body, combine = library.of_{name}, library.combine
try:
    with keel.Pool(2).as_current(): {CALLS[name]}
except KeyboardInterrupt: say(data.value < 24)
"""
    assert run(program) == ["True"]


def test_ctrl_c_stops_nested_launches_and_breaks_the_barrier():
    program = """
calls = []
def inner(task): started.set(); calls.append(1); time.sleep(0.02)
def outer(task):
    task.barrier()
    if threading.current_thread() is threading.main_thread():
        started.wait(); signal.raise_signal(signal.SIGINT)
    keel.launch(inner, 400, max_threads=1)
    task.barrier()
try: keel.launch(outer, 3)
except KeyboardInterrupt: say(len(calls) < 20)
keel.launch(lambda task: say("again"), 1)
"""
    assert run(program) == ["True", "again"]


def test_a_signal_handler_that_returns_stops_nothing(native):
    program = f"""
import ctypes
signal.signal(signal.SIGINT, lambda *_: say("handled", data.value < 30))
data = ctypes.c_int()
keel.launch(ctypes.CDLL({str(native)!r}).of_launch, 30, data=data, max_threads=1)
say(data.value)
"""
    assert run(program) == ["handled True", "30"]


@pytest.mark.parametrize(
    "work",
    [
        *CALLS.values(),
        "keel.launch(lambda task: (task.barrier(), body(), task.barrier()), 4)",
        "keel.launch(lambda task: keel.launch(body, 4), 4)",
        "keel.launch(lambda task: block(), 4)",
        "keel.launch(body, 4, pool=pool)",
        "keel.launch(ctypes.CFUNCTYPE(ctypes.c_int)(lambda: body() or 0), 400)",
        "keel.openmp.report(); started.set()",
    ],
)
def test_a_program_ends_normally_around_a_daemon_thread(work):
    program = f"""
import ctypes
ctypes.CDLL("libgomp.so.1")
data, combine, pool = None, lambda *_: None, keel.Pool(3)
def body(*_): started.set(); time.sleep(0.0005)
def loop():
    while True: {work}
threading.Thread(target=loop, daemon=True).start()
started.wait()
sys.exit(7)
"""
    for _ in range(3):
        assert run(program, status=7) == []


def test_exit_handlers_and_finalisers_can_still_launch():
    first = "import atexit; atexit.register(lambda: (go.set(), daemon.join()))\n"
    program = """
def total(reduce=keel.parallel_reduce):
    return reduce(0, 100, 0, lambda begin, end: sum(range(begin, end)), int.__add__)
daemon = threading.Thread(target=lambda: (go.wait(), say(total())), daemon=True)
daemon.start()
class Late:
    def __del__(self, total=total, write=os.write): write(1, b"%d" % total())
late = Late()
"""
    assert run(program, first=first) == ["4950", "4950"]


@pytest.mark.parametrize("drop", ["pools[0].close()", "pools.clear(); gc.collect()"])
@pytest.mark.parametrize(
    "start",
    [
        "keel.launch(lambda task: task.barrier() or task.id == 1 and drop(), 2, pool=pools[0])",
        "with pools[0].as_current(): keel.launch(lambda task: task.id == 1 and drop(), 2)",
        "keel.Executor(pools[0]).submit(drop).result()",
        "with keel.TaskGroup(pool=pools[0]) as group: group.run(drop)",
    ],
)
def test_a_pool_that_goes_inside_its_own_work_ends_its_workers(start, drop):
    program = f"""
def threads(): return len(os.listdir("/proc/self/task"))
before, pools = threads(), [keel.Pool(4)]
pools.append([pools[0], pools] if "gc" in {drop!r} else None)
keel.launch(lambda task: task.barrier(), pool=pools[0])
def drop(): {drop}
{start}
while threads() > before: time.sleep(0.001)
say("ended")
"""
    assert run(program) == ["ended"]


GEVENT = pytest.mark.parametrize(
    "first",
    [
        "from gevent import monkey; monkey.patch_all()",
        "import keel; from gevent import monkey; monkey.patch_all()",
        "",
    ],
    ids=["patched", "patched later", "not patched"],
)


@GEVENT
def test_under_gevent_each_item_runs_once_in_its_requests_scope(first):
    program = """
import gevent
depth = keel.Config("depth", 0)
def request(n):
    def wait(): gevent.sleep(0.001 * n); assert depth.value == n
    items, tiles, tasks, jobs = [], [], [], []
    with depth.scope(n):
        keel.parallel_for(0, 8, lambda begin, end, _: (wait(), items.extend(range(begin, end))))
        keel.parallel_for_tiles([8], [1], lambda begin, *_: (wait(), tiles.append(begin[0])))
        keel.launch(lambda task: (wait(), tasks.append(task.id)), 8)
        parts = keel.parallel_reduce(0, 8, [], lambda *it: wait() or [*range(*it)], list.__add__)
        def job(at):
            wait()
            with keel.TaskGroup() as inner: inner.run(jobs.append, at)
        with keel.TaskGroup() as group:
            for at in range(8): group.run(job, at)
        captured = keel.config.Overrides()
    captured.run(wait)
    return items == tiles == tasks == parts == sorted(jobs) == [*range(8)]
say(*[it.get() for it in gevent.joinall([gevent.spawn(request, n) for n in (1, 2, 3)])])
say(request(4), depth.get_local())
"""
    assert run(program, first=first) == ["True True True", "True keel.unset"]


@GEVENT
def test_under_gevent_an_executor_works_unless_threading_is_patched(first):
    program = """
import gevent
executor = keel.Executor(keel.Pool(1))
def outer(): gevent.sleep(0.001); return executor.submit(gevent.sleep, 0.001).result()
try: say(gevent.spawn(lambda: None).get(), executor.submit(outer).result())
except keel.Error as error: say("TaskGroup" in str(error))
"""
    assert run(program, first=first) == ["True" if first else "None None"]


def test_in_a_greenlet_failures_are_as_usual_and_a_barrier_is_refused():
    program = """
import greenlet
def fail(task): calls.append(task.id); raise KeyError(task.id)
def request():
    try: keel.launch(fail, 3)
    except KeyError as error: say(error, calls)
    try: keel.launch(lambda task: task.barrier(), 2)
    except keel.Error as error: say(keel.Status(error.status).name, "greenlet" in str(error))
calls = []
greenlet.greenlet(request).switch()
keel.launch(lambda task: task.barrier(), 2)
"""
    assert run(program) == ["0 [0, 1, 2]", "UNSUPPORTED True"]


def test_in_a_greenlet_a_body_has_its_pool_and_keeps_its_changes_to_itself():
    program = """
import greenlet
depth = keel.Config("depth", 0)
def body(task):
    say(depth.swap_local(1), keel.set_thread_limit(5), depth.value, keel.num_threads())
def request():
    keel.launch(body, 2, pool=keel.Pool(7))
    say(depth.get_local(), keel.get_thread_limit())
greenlet.greenlet(request).switch()
"""
    assert run(program) == ["keel.unset 0 1 5"] * 2 + ["keel.unset 0"]


def test_patched_locks_work_in_bodies_before_there_is_a_hub():
    program = """
lock = threading.Lock()
def body(task):
    with lock: time.sleep(0.001); say(task.id)
keel.launch(body, 3)
"""
    assert run(program, first="from gevent import monkey; monkey.patch_all()") == ["0", "1", "2"]


def test_a_sub_interpreter_refuses_python_bodies_and_keeps_the_rest():
    inside = """
import keel
config = keel.Config("depth", 0)
for start in (
    lambda: keel.launch(print), lambda: keel.parallel_for(0, 1, print),
    lambda: keel.TaskGroup().run(print), lambda: keel.Executor().submit(print),
):
    try: start()
    except keel.Error as error:
        with config.scope(1): print("sub-interpreter" in str(error), config.value, flush=True)
"""
    program = f"""
import _testcapi
assert _testcapi.run_in_subinterp({inside!r}) == 0
keel.launch(lambda task: (task.barrier(), say("main")), 2)
"""
    assert run(program) == ["True 1"] * 4 + ["main"] * 2
