"""What an exit, the collector, Ctrl-C and a fork do to groups and executors."""

import subprocess
import sys

import pytest
from programs import run

# Each queues a job on `pool`, and keeps no reference to what it made.
QUEUES = pytest.mark.parametrize(
    "queue",
    ["keel.TaskGroup(pool=pool).run", "keel.Executor(pool).submit"],
    ids=["group", "future"],
)


@QUEUES
def test_an_exit_finishes_jobs_and_theirs_before_atexit_handlers(queue):
    program = f"""
pool = keel.Pool(2)
def job(left):
    go.wait()
    {queue}(job, left - 1) if left else say("job")
for _ in range(20): {queue}(job, 5)
atexit.register(say, "handler")
go.set()
"""
    assert run(program) == [*["job"] * 20, "handler"]


@QUEUES
def test_jobs_from_later_threads_and_handlers_are_finished_or_refused(queue):
    first = f"""
def last():
    try: {queue}(say, "too late")
    except keel.Error as error: say(error)
import atexit
atexit.register(last)
"""
    program = f"""
pool = None
def outlive():
    threading.main_thread().join()
    {queue}(say, "thread")
def flood():
    try:
        while True: {queue}(started.set)
    except RuntimeError: pass
threading.Thread(target=outlive).start()
threading.Thread(target=flood, daemon=True).start()
atexit.register({queue}, say, "handler")
started.wait()
"""
    *finished, refusal = run(program, first=first)
    assert sorted(finished) == ["handler", "thread"]
    assert "interpreter is exiting" in refusal


def test_ctrl_c_ends_an_exit_that_a_job_holds_up():
    program = """
def job():
    while True:
        time.sleep(0.01)
        if sys._current_frames()[threading.main_thread().ident].f_code.co_name == "_finish":
            os.kill(os.getpid(), signal.SIGINT)
print("flushed")
atexit.register(keel.Executor().submit, job)
"""
    assert run(program, status=130) == ["flushed"]


@QUEUES
def test_collection_neither_waits_nor_loses_jobs_nor_leaks_the_pool(queue):
    program = f"""
def threads(): return len(os.listdir("/proc/self/task"))
before = threads()
pool = keel.Pool(1)
def job():
    go.wait()
    cycle.clear()
    gc.collect()
    say("job")
cycle = [[{queue}]]
cycle[0].append(cycle[0])
cycle[0][0](job)
{queue}(job)
del pool
gc.collect()
say("collected")
go.set()
while threads() > before: time.sleep(0.001)
"""
    assert run(program) == ["collected", "job", "job"]


INTERRUPT = """
def interrupt(wait):
    def send():
        while sys._current_frames()[main].f_code.co_name == "interrupt": time.sleep(0.001)
        os.kill(os.getpid(), signal.SIGINT)
    main = threading.get_ident()
    started.wait()
    try:
        _thread.start_new_thread(send, ())
        wait()
    except KeyboardInterrupt:
        say("interrupted")
"""


def test_ctrl_c_leaves_a_group_its_jobs_and_their_outcome():
    program = """
group = keel.TaskGroup()
group.run(lambda: (block(), 1 / 0))
interrupt(group.wait)
go.set()
while not group.is_cancelled: time.sleep(0.001)
group.run(say, "dropped")
try: group.wait()
except ZeroDivisionError: say("failed")
group.run(say, "reused")
say(group.wait())
"""
    assert run(INTERRUPT + program) == ["interrupted", "failed", "reused", "True"]


def test_ctrl_c_leaves_a_future_running():
    program = """
future = keel.Executor().submit(lambda: block() or 7)
interrupt(future.result)
go.set()
say(future.result())
"""
    assert run(INTERRUPT + program) == ["interrupted", "7"]


def test_a_forked_child_fails_its_parents_jobs_and_runs_its_own():
    program = """
pool = keel.Pool(1)
group, executor = keel.TaskGroup(pool=pool), keel.Executor(pool)
futures = [executor.submit(block), executor.submit(int)]
futures[1].add_done_callback(lambda _: say("callback"))
started.wait()
group.run(say, "parent's job")
def child():
    for wait in futures[0].result, futures[1].result, group.wait:
        try: wait()
        except keel.Error as error: say("forked" in str(error))
    group.run(say, "child's job")
    say(group.wait(), executor.submit(abs, -7).result())
    executor.submit(lambda: (time.sleep(0.02), say("unwaited")))
process = multiprocessing.get_context("fork").Process(target=child)
process.start()
process.join()
if os.fork() == 0:
    child()
    sys.exit()
say(process.exitcode, os.wait()[1])
go.set()
"""
    lines = run(program)
    assert lines[:-2] == [*["True", "True", "True", "child's job", "True 7", "unwaited"] * 2, "0 0"]
    assert sorted(lines[-2:]) == ["callback", "parent's job"]


def test_an_exit_runs_a_groups_jobs_if_the_system_refuses_every_worker():
    program = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, resource.RLIM_INFINITY))
pool = keel.Pool(2, stack_size=1 << 30)
with pool.as_current():
    group = keel.TaskGroup()
    group.run(say, "job")
    say("end")
"""
    assert run(program) == ["end", "job"]


@pytest.mark.parametrize("nest", ["in_group", "in_future"])
def test_jobs_that_nest_too_deeply_raise_in_their_waiter(nest):
    program = f"""
signal.alarm(20)
pool = keel.Pool(1)
executor = keel.Executor(pool)
def in_future(left): left and executor.submit(in_future, left - 1).result()
def in_group(left):
    with keel.TaskGroup(pool=pool) as group: left and group.run(in_group, left - 1)
def pad(frames): pad(frames - 1) if frames else {nest}(100)
sys.setrecursionlimit(200)
for frames in range(20): say(type(executor.submit(pad, frames).exception()).__name__)
"""
    assert run(program) == ["RecursionError"] * 20


def test_a_job_whose_failure_cannot_be_recorded_still_fails_and_ends():
    program = """
signal.alarm(20)
def overflow(*_): raise RecursionError
sys.unraisablehook = lambda _: None
keel.group._Job.fail = keel.group._Job.release = overflow
group = keel.TaskGroup()
group.run(overflow)
try: group.wait()
except keel.Error as error: say(error.status == keel.Status.CALLBACK)
"""
    assert run(program) == ["True"]


def test_the_import_needs_no_executable_memory():
    first = """
import ctypes
PR_SET_MDWE = 65
if ctypes.CDLL(None).prctl(PR_SET_MDWE, 1, 0, 0, 0):
    print("unsupported")
    raise SystemExit
"""
    lines = run("say(keel.num_threads() > 0)", first=first)
    if lines == ["unsupported"]:
        pytest.skip("the kernel cannot deny executable memory")
    assert lines == ["True"]


@QUEUES
def test_a_child_of_a_thread_that_outlived_the_main_one_finishes_its_jobs(queue):
    program = f"""
pool = None
def child(): {queue}(lambda: (time.sleep(0.05), say("job")))
def outlive():
    threading.main_thread().join()
    process = multiprocessing.get_context("fork").Process(target=child)
    try: process.start()
    except RuntimeError: return say("job")  # Some versions of Python refuse this fork.
    process.join()
threading.Thread(target=outlive).start()
"""
    assert run(program) == ["job"]


@QUEUES
def test_a_multiprocessing_child_refuses_jobs_after_its_target(queue):
    program = f"""
pool = None
def outlive():
    threading.main_thread().join()
    try: {queue}(time.sleep, 0.05)
    except RuntimeError: say("refused")
def start(): threading.Thread(target=outlive).start()
process = multiprocessing.get_context("fork").Process(target=start)
process.start()
process.join()
"""
    assert run(program) == ["refused"]


@QUEUES
@pytest.mark.parametrize(("end", "status"), [("sys.exit(3)", 3), ("return", 0)])
def test_a_child_that_a_job_forks_ends_with_the_job(queue, end, status):
    program = f"""
pool = None
def job():
    if (child := os.fork()) == 0:
        {queue}(lambda: (time.sleep(0.02), print("child's job")))
        {end}
    # A worker blocks alarms, so the child cannot time itself out.
    killer = threading.Timer(20, os.kill, (child, signal.SIGKILL))
    killer.start()
    say(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    killer.cancel()
    go.set()
{queue}(job)
go.wait()
"""
    assert run(program) == ["child's job", str(status)]


def test_a_child_that_a_job_forks_on_the_programs_thread_returns_to_the_wait():
    program = """
pool, parent = keel.Pool(1), os.getpid()
keel.Executor(pool).submit(block)
started.wait()
def wait():
    group = keel.TaskGroup(pool=pool)
    group.run(lambda: os.wait() if os.fork() else signal.alarm(20))
    say(group.wait())
    go.set() if os.getpid() == parent else os._exit(0)
threading.Thread(target=wait).start()
go.wait()
"""
    assert run(program) == ["True", "True"]


@pytest.mark.parametrize("first", ["import threading", "sys.modules.pop('threading', None)"])
def test_a_first_import_in_an_exit_handler_leaves_no_job_unfinished(first):
    program = f"""
import atexit, sys, time
{first}
def handler():
    import keel
    try: keel.Executor().submit(lambda: (time.sleep(0.05), print("finished")))
    except RuntimeError: print("refused")
atexit.register(handler)
"""
    command = [sys.executable, "-c", program]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    # Only `threading` can tell that the exit has begun, and only if it was there before.
    expected = "refused\n" if first == "import threading" else "finished\n"
    assert (result.returncode, result.stderr, result.stdout) == (0, "", expected)
