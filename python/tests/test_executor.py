import asyncio
import concurrent.futures
import contextvars
import threading
import weakref

import pytest

import keel


def test_one_failure_leaves_the_other_futures_alone():
    with keel.Executor() as executor:
        futures = [executor.submit(int, text, base=16) for text in ("a", "?", "b")]
    assert all(future.done() for future in futures)
    assert (futures[0].result(), futures[2].result()) == (10, 11)
    with pytest.raises(ValueError, match="invalid literal"):
        futures[1].result()


def test_calls_start_in_order_on_the_pool_that_was_current(pool):
    with pool.as_current():
        executor = keel.Executor()
    order = []
    futures = [executor.submit(order.append, number) for number in range(50)]
    futures[-1].result()
    assert order == list(range(50))
    assert pool.counters().jobs_on_workers == 50


def test_the_standard_helpers_take_its_futures():
    with keel.Executor() as executor:
        assert list(executor.map(pow, [2, 3], [3, 2])) == [8, 9]
        futures = {executor.submit(abs, -number) for number in range(9)}
        assert {it.result() for it in concurrent.futures.as_completed(futures)} == set(range(9))
        assert concurrent.futures.wait(futures).done == futures


def test_asyncio_awaits_a_call_that_has_its_context():
    variable = contextvars.ContextVar("variable")

    async def main():
        variable.set("mine")
        return await asyncio.get_running_loop().run_in_executor(keel.Executor(), variable.get)

    assert asyncio.run(main()) == "mine"


def test_a_call_that_has_not_started_can_time_out_and_be_cancelled(pool, busy):
    ran = []
    with keel.Executor(pool) as executor, busy():
        future = executor.submit(ran.append, 1)
        with pytest.raises(TimeoutError):
            next(executor.map(ran.append, [2], timeout=0))
        assert future.cancel()
    assert concurrent.futures.wait([future]).done == {future}
    keel.Executor(pool).submit(int).result()
    assert ran == []


@pytest.mark.parametrize("cancel_futures", [False, True])
def test_shutting_down(cancel_futures, pool, busy):
    executor = keel.Executor(pool)
    with busy():
        future = executor.submit(int)
        # Cancelled calls are not waited for, though they are still behind the busy thread.
        executor.shutdown(wait=cancel_futures, cancel_futures=cancel_futures)
        with pytest.raises(RuntimeError, match="after shutdown"):
            executor.submit(int)
    executor.shutdown()
    assert (future.done(), future.cancelled()) == (True, cancel_futures)


def test_calls_wait_for_each_other_on_one_thread(pool):
    executor = keel.Executor(pool)

    def fibonacci(n):
        return n if n < 2 else sum(executor.map(fibonacci, [n - 1, n - 2]))

    def shut_another_down():
        with keel.Executor() as inner:
            future = inner.submit(int)
        return future.done()

    assert executor.submit(fibonacci, 10).result() == 55
    assert executor.submit(lambda: executor.submit(int).exception()).result() is None
    assert executor.submit(shut_another_down).result()


def test_a_wait_with_a_timeout_runs_nothing(pool):
    with keel.Executor(pool) as executor:
        future = executor.submit(lambda: executor.submit(int).result(timeout=0))
        assert isinstance(future.exception(), TimeoutError)


def test_a_call_cannot_wait_for_itself(pool, busy):
    executor = keel.Executor(pool)
    with busy():
        future = executor.submit(lambda: future.result())
    assert "cannot be waited for" in str(future.exception())
    assert isinstance(executor.submit(executor.shutdown).exception(), keel.Error)


def test_a_future_keeps_no_arguments_and_needs_no_collector():
    argument = threading.Event()
    with keel.Executor() as executor:
        future = executor.submit(id, argument)
        failed = executor.submit(int, "?")
    watched = [weakref.ref(argument), weakref.ref(failed)]
    del argument, failed
    assert future.done()
    assert [reference() for reference in watched] == [None, None]
