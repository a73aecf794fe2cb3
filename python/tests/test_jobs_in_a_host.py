"""What an exit, the collector, Ctrl-C and a fork do to groups and executors."""

import subprocess
import sys

import pytest

PRELUDE = """
import _thread, atexit, gc, multiprocessing, os, signal, sys, threading, time
import keel
signal.signal(signal.SIGINT, signal.default_int_handler)
started, go = threading.Event(), threading.Event()
def say(*words): os.write(1, " ".join(map(str, words)).encode() + b"\\n")
def block(): started.set(); go.wait()
"""
# Each queues a job on `pool`, and keeps no reference to what it made.
QUEUES = pytest.mark.parametrize(
    "queue",
    ["keel.TaskGroup(pool=pool).run", "keel.Executor(pool).submit"],
    ids=["group", "future"],
)


def run(program, status=0, first=""):
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", first + PRELUDE + program]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr) == (status, "")
    return result.stdout.splitlines()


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
