"""Whom a scope belongs to, for each kind of scope."""

import asyncio
import contextlib
import contextvars
import functools
import gc
import inspect
import os
import random
import sys
import threading
import time
import types
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import keel
from keel._native import ffi, lib

PLAIN = 0


@pytest.fixture(params=["config", "thread_limit", "pool"])
def kind(request):
    """`scope(n)` for n from 1 to 4; `read()` asks Keel's package, and `peek()` the library."""
    if request.param == "config":
        config = keel.Config("depth", PLAIN)
        yield SimpleNamespace(
            scope=config.scope,
            read=lambda: config.value,
            peek=lambda: config._objects[lib.keel_config_get_object(config._cell)],
        )
    elif request.param == "thread_limit":
        yield SimpleNamespace(
            scope=keel.thread_limit,
            read=keel.get_thread_limit,
            peek=lib.keel_parallel_thread_limit,
        )
    else:
        base = keel.num_threads()
        pools = {n: keel.Pool(base + n) for n in range(1, 5)}
        yield SimpleNamespace(
            scope=lambda n: pools[n].as_current(),
            read=lambda: keel.num_threads() - base,
            peek=lambda: lib.keel_parallel_num_threads() - base,
        )


def in_tasks(read):
    seen = set()
    keel.launch(lambda task: (task.barrier(), seen.add(read())), 2)
    seen.add(keel.Executor().submit(read).result())
    with keel.TaskGroup() as group:
        group.run(lambda: seen.add(read()))
    return seen


def test_overlapping_requests_each_see_their_own_and_leave_nothing(kind):
    async def request(seed):
        generator, stack = random.Random(seed), [PLAIN]

        async def nest(depth):
            for _ in range(generator.randrange(4)):
                await asyncio.sleep(0)
                assert (kind.peek(), kind.read()) == (stack[-1], stack[-1])
            if depth:
                stack.append(generator.randint(1, 4))
                with kind.scope(stack[-1]):
                    await nest(depth - 1)
                    assert in_tasks(kind.read) == {stack.pop()}
                await nest(0)

        await nest(3)

    async def main():
        await asyncio.gather(*map(request, range(12)))

    asyncio.run(main())
    assert (kind.peek(), kind.read()) == (PLAIN, PLAIN)


def test_coroutines_that_are_driven_by_hand_own_their_scopes(kind):
    async def request(value):
        with kind.scope(value):
            while True:
                await report(kind.read())

    @types.coroutine
    def report(value):
        yield value

    one, two = request(1), request(2)
    assert [one.send(None), two.send(None), kind.read(), one.send(None)] == [1, 2, PLAIN, 1]
    one.close()
    assert two.send(None) == 2
    two.close()
    assert (kind.peek(), kind.read()) == (PLAIN, PLAIN)


def test_a_threads_scope_reaches_contexts_that_are_older(kind):
    async def both():
        return kind.peek(), kind.read()

    with asyncio.Runner() as runner:
        assert runner.run(both()) == (PLAIN, PLAIN)
        with kind.scope(1):
            assert runner.run(both()) == (1, 1)
        assert runner.run(both()) == (PLAIN, PLAIN)


def test_an_inner_scope_that_is_never_left_ends_with_the_outer_one(kind):
    with kind.scope(1):
        kind.scope(2).__enter__()
    assert (kind.peek(), kind.read()) == (PLAIN, PLAIN)


def test_closing_one_user_of_a_shared_scope_leaves_the_others(kind):
    shared = kind.scope(1)

    async def abandoned():
        with shared:
            await asyncio.sleep(0)

    async def main():
        coroutine = abandoned()
        contextvars.copy_context().run(coroutine.send, None)
        with shared:
            coroutine.close()
            return kind.read()

    assert asyncio.run(main()) == 1


def test_a_chain_of_tasks_keeps_no_earlier_values_or_closed_pools():
    config, values = keel.Config("depth", None), weakref.WeakSet()

    class Value:
        pass

    async def link(left):
        values.add(value := Value())
        with config.scope(value):
            return asyncio.create_task(link(left - 1)) if left else len(values)

    async def main():
        result = await link(100)
        while isinstance(result, asyncio.Task):
            result = await result
        return result

    assert asyncio.run(main()) < 10
    threads = len(os.listdir("/proc/self/task"))
    with keel.Pool(keel.num_threads() + 1) as pool, pool.as_current():
        copied = contextvars.copy_context()
    assert copied.run(keel.num_threads) == keel.num_threads()
    while len(os.listdir("/proc/self/task")) > threads:
        time.sleep(0.001)


def test_a_generator_expression_and_captured_overrides_leave_scopes_alone(kind):
    with contextlib.ExitStack() as stack:
        tuple(stack.enter_context(kind.scope(value)) for value in [1])
        assert kind.read() == 1
    generator = readings(kind, 2)
    assert keel.config.Overrides().run(next, generator) == 2
    generator.close()
    assert (kind.peek(), kind.read()) == (PLAIN, PLAIN)


def test_the_loop_closes_a_decorated_async_generator_once_and_in_its_scope(kind, caplog):
    seen = []

    @kind.scope(1)
    async def stream():
        try:
            yield
        finally:
            await asyncio.sleep(0)
            seen.append(kind.read())

    async def main():
        await anext(kept := stream())
        return kept

    asyncio.run(main())
    assert (seen, caplog.records) == ([1], [])


def test_children_and_threads_of_a_task_inherit_and_keep_nothing(kind):
    async def child():
        await asyncio.sleep(0)
        return kind.peek(), kind.read()

    async def main():
        with kind.scope(3):
            outliving = asyncio.create_task(child())
        with kind.scope(2):
            assert await asyncio.gather(child(), asyncio.to_thread(kind.read)) == [(2, 2), 2]
        assert await asyncio.to_thread(kind.peek) == PLAIN
        return await outliving

    assert asyncio.run(main()) == (3, 3)
    assert kind.peek() == PLAIN


def test_a_stopped_loop_keeps_its_tasks_scope_to_itself(kind):
    async def parked():
        with kind.scope(1):
            await asyncio.Event().wait()

    with contextlib.closing(asyncio.new_event_loop()) as loop:
        task = loop.create_task(parked())
        loop.run_until_complete(asyncio.sleep(0))
        assert (kind.peek(), kind.read()) == (PLAIN, PLAIN)
        task.cancel()
        loop.run_until_complete(asyncio.wait([task]))


def readings(kind, value):
    with kind.scope(value):
        while True:
            yield kind.read()


def test_a_generator_keeps_its_scope_from_its_consumer(kind):
    one, two = readings(kind, 1), readings(kind, 2)
    assert [next(one), next(two), kind.read(), next(one)] == [1, 2, PLAIN, 1]
    assert in_tasks(kind.read) == {PLAIN}
    with kind.scope(3):
        assert [next(one), kind.read()] == [1, 3]
        one.close()
        assert [next(two), kind.read()] == [2, 3]
    del two
    assert (kind.peek(), kind.read()) == (PLAIN, PLAIN)


def test_a_generators_scope_reaches_its_calls_and_tasks_and_yields_to_theirs(kind):
    def helper():
        with kind.scope(2):
            return kind.read(), in_tasks(kind.read)

    def generator():
        with kind.scope(1):
            yield
            yield kind.peek(), in_tasks(kind.read), helper(), kind.read()

    steps = generator()
    next(steps)
    assert kind.read() == PLAIN
    assert next(steps) == (1, {1}, (2, {2}), 1)


def test_a_generator_takes_its_scope_to_another_thread(kind):
    generator = readings(kind, 1)
    assert next(generator) == 1
    with ThreadPoolExecutor(1) as other:
        assert other.submit(next, generator).result() == 1
        assert other.submit(kind.peek).result() == PLAIN
        other.submit(generator.close).result()
    assert (kind.read(), kind.peek()) == (PLAIN, PLAIN)


def test_an_async_generator_owns_its_scope(kind):
    async def inner():
        with kind.scope(2):
            await asyncio.sleep(0)
            return kind.read()

    async def stream():
        with kind.scope(1):
            for _ in range(2):
                yield kind.read(), await asyncio.to_thread(kind.read), await inner()

    async def main():
        return [(item, kind.read()) async for item in stream()]

    assert asyncio.run(main()) == [((1, 1, 2), PLAIN)] * 2
    assert kind.peek() == PLAIN


def test_a_generator_that_is_a_context_manager_lends_its_scope(kind):
    def delegate(value):
        with contextlib.ExitStack() as stack:
            stack.enter_context(kind.scope(value))
            yield

    @contextlib.contextmanager
    def wrapped(value):
        yield from delegate(value)

    @contextlib.asynccontextmanager
    async def wrapped_async(value):
        with wrapped(value):
            yield

    def generator():
        with wrapped(3):
            yield kind.read()

    async def main():
        async with wrapped_async(2):
            await asyncio.sleep(0)
            return kind.read()

    with wrapped(1):
        suspended = generator()
        assert [kind.read(), asyncio.run(main()), next(suspended), kind.read()] == [1, 2, 3, 1]
    suspended.close()
    assert (kind.peek(), kind.read()) == (PLAIN, PLAIN)


@pytest.fixture
def in_scope_one(kind):
    with kind.scope(1):
        yield


def test_a_fixture_lends_its_scope(kind, in_scope_one):
    assert (kind.peek(), kind.read()) == (1, 1)


def test_a_decorator_covers_the_whole_run_of_each_sort_of_function(kind):
    scope = kind.scope(1)

    @scope
    async def coroutine():
        await asyncio.sleep(0)
        return kind.read()

    @scope
    def generator():
        try:
            sent = yield kind.read()
            yield sent
        except KeyError:
            yield kind.read()

    @scope
    async def async_generator():
        try:
            sent = yield kind.read()
            yield sent
        except KeyError:
            yield kind.read()

    async def undecorated():
        return kind.read()

    async def main():
        hidden = scope(lambda: undecorated())
        assert await asyncio.gather(coroutine(), undecorated(), hidden()) == [1, PLAIN, 1]
        steps = async_generator()
        seen = [await anext(steps), kind.read(), await steps.asend("sent")]
        return [*seen, await steps.athrow(KeyError()), await anext(steps, "end")]

    steps = generator()
    seen = [
        next(steps),
        kind.read(),
        steps.send("sent"),
        steps.throw(KeyError()),
        next(steps, "end"),
    ]
    assert seen == asyncio.run(main()) == [1, PLAIN, "sent", 1, "end"]
    assert inspect.iscoroutinefunction(coroutine) and inspect.isasyncgenfunction(async_generator)
    assert (kind.peek(), kind.read()) == (PLAIN, PLAIN)


def test_a_scope_can_end_in_another_context(kind):
    scope = kind.scope(1)
    scope.__enter__()
    contextvars.copy_context().run(scope.__exit__)
    assert (kind.peek(), kind.read()) == (PLAIN, PLAIN)
    contextvars.copy_context().run(scope.__enter__)
    scope.__exit__()
    assert (kind.peek(), kind.read()) == (PLAIN, PLAIN)


def test_the_collector_can_close_a_generator_at_any_moment(kind):
    thresholds = gc.get_threshold()
    try:
        for threshold in range(1, 120):
            gc.set_threshold(threshold)
            cycle = [readings(kind, 1)]
            cycle.append(cycle)
            next(cycle[0])
            del cycle
            with kind.scope(2):
                assert kind.read() == 2
            assert kind.read() == PLAIN
    finally:
        gc.set_threshold(*thresholds)
    gc.collect()
    assert kind.peek() == PLAIN


def test_a_setter_changes_the_open_scope_of_its_own_request():
    config = keel.Config("depth", PLAIN)

    async def request(value):
        with config.scope(None):
            config.set_local(value)
            await asyncio.sleep(0)
            in_thread = await asyncio.to_thread(lambda: (config.set_local(9), config.value))
            return config.value, in_thread[1], keel.config.Overrides()

    async def main():
        return await asyncio.gather(request(1), request(2))

    seen = [(*own, captured.run(config.get_local)) for *own, captured in asyncio.run(main())]
    assert seen == [(1, 9, 1), (2, 9, 2)]
    assert config.get_local() is keel.unset


def test_a_refused_value_leaves_the_outer_scope():
    with keel.thread_limit(3):
        with pytest.raises(keel.Error, match="limit"), keel.thread_limit(-1):
            pytest.fail("it was entered")
        assert lib.keel_parallel_thread_limit() == keel.get_thread_limit() == 3
    assert keel.get_thread_limit() == 0


def test_tasks_and_jobs_each_get_a_copy_of_the_context():
    variable, seen = contextvars.ContextVar("variable"), []
    variable.set("caller's")

    def body(*_):
        seen.append((variable.get(None), threading.get_ident()))
        variable.set("body's")

    with keel.Pool(2) as pool, pool.as_current():
        keel.launch(lambda task: (task.barrier(), body()), 2)
        keel.launch(body, 8)
        keel.parallel_for(0, 64, body)
        keel.parallel_for_tiles([8, 8], [1, 1], body)
        keel.parallel_reduce(0, 64, None, body, lambda *_: None)
        keel.Executor().submit(body).result()
        with keel.TaskGroup() as group:
            group.run(body)
    values, threads = map(set, zip(*seen, strict=True))
    assert values == {variable.get()} == {"caller's"} and len(threads) > 1


def test_python_that_a_native_body_calls_sees_the_scope_too(kind):
    seen = []

    @ffi.callback("keel_parallel_lambda")
    def native(id, env, _):
        lib.keel_parallel_barrier(id, env)
        seen.append(kind.read())
        return 0

    suspended = readings(kind, 2)
    with kind.scope(1):
        next(suspended)
        keel.launch(native, 2)
    suspended.close()
    assert seen == [1, 1]


def on_another_thread(function):
    with ThreadPoolExecutor(1) as other:
        return other.submit(contextvars.copy_context().run, function).result()


def test_a_copied_context_keeps_a_scope_that_has_ended(kind):
    with kind.scope(1):
        copied = contextvars.copy_context()
    assert [copied.run(kind.read), copied.run(on_another_thread, kind.read)] == [1, 1]
    assert (kind.peek(), kind.read()) == (PLAIN, PLAIN)


def test_a_context_that_a_task_copies_has_its_callers_scope(kind):
    def copied():
        return on_another_thread(kind.read)

    def generator():
        with kind.scope(2):
            yield in_tasks(copied)

    with kind.scope(1):
        assert in_tasks(copied) == {1}
        assert in_tasks(lambda: keel.Executor().submit(copied).result()) == {1}
        assert in_tasks(kind.scope(3)(copied)) == {3}
        assert list(generator()) == [{2}]
    assert in_tasks(copied) == {PLAIN}


def test_a_task_in_a_scope_still_sets_the_librarys_value():
    def set_and_peek():
        keel.set_thread_limit(5)
        return lib.keel_parallel_thread_limit(), keel.get_thread_limit()

    with keel.thread_limit(3):
        assert in_tasks(set_and_peek) == {(5, 5)}
        assert keel.get_thread_limit() == 3


def test_a_scope_that_a_helper_leaves_open_belongs_to_the_generator(kind):
    class Session:
        def __enter__(self):
            self.start()

        def start(self):
            self.stack = contextlib.ExitStack()
            self.stack.enter_context(kind.scope(1))

        def __exit__(self, *_):
            self.stack.close()

    def generator():
        with Session():
            yield kind.read()
            yield kind.read()

    assert [(item, kind.read()) for item in generator()] == [(1, PLAIN)] * 2
    with Session():
        assert (kind.peek(), kind.read(), on_another_thread(kind.read)) == (1, 1, 1)


def test_a_setter_in_a_child_task_leaves_its_parent_and_siblings_alone():
    async def both():
        await asyncio.sleep(0)
        return lib.keel_parallel_thread_limit(), keel.get_thread_limit()

    async def child(limit):
        keel.set_thread_limit(limit)
        assert lib.keel_parallel_thread_limit() == limit
        return await both()

    async def main():
        with keel.thread_limit(1):
            seen = [*await asyncio.gather(child(2), both(), child(3)), await both()]
            keel.set_thread_limit(4)
            outliving = asyncio.create_task(both())
        return [*seen, await outliving, await both()]

    assert asyncio.run(main()) == [(limit, limit) for limit in [2, 1, 3, 1, 4, PLAIN]]


def test_an_interrupt_at_any_call_inside_the_exit_leaves_no_override(kind):
    def interrupt_after(calls):
        """Whether the exit made that many calls."""

        def profile(frame, event, _):
            nonlocal calls
            # Python itself gives no cover to the start of an `__exit__`, or to a finaliser.
            is_covered = (frame.f_code.co_name, event) != ("__exit__", "call")
            is_covered &= frame.f_code.co_name != "_free" and event in ("call", "c_return")
            if is_covered and frame.f_globals["__name__"].startswith("keel."):
                calls -= 1
                if calls < 0:
                    raise KeyboardInterrupt

        try:
            with kind.scope(1):
                sys.setprofile(profile)
        except KeyboardInterrupt:
            return True
        finally:
            sys.setprofile(None)
        return False

    calls = 0
    while interrupt_after(calls):
        assert (kind.peek(), kind.read()) == (PLAIN, PLAIN), calls
        calls += 1
    assert calls > 10


def test_a_decorator_covers_generators_that_another_decorator_hides(kind):
    def hide(function):
        return functools.wraps(function)(lambda: function())

    @kind.scope(1)
    @hide
    def generator():
        yield kind.read()

    @kind.scope(1)
    @hide
    async def async_generator():
        yield kind.read()

    async def main():
        return [(item, kind.read()) async for item in async_generator()]

    assert [(item, kind.read()) for item in generator()] == asyncio.run(main()) == [(1, PLAIN)]
    kept = (item for item in "kept")
    assert kind.scope(1)(lambda: kept)() is kept


def test_a_hidden_generator_stays_awaitable_and_a_shared_one_stays_open(kind):
    def hide(function):
        return functools.wraps(function)(lambda: function())

    @kind.scope(1)
    @hide
    @types.coroutine
    def awaitable():
        yield
        return kind.read()

    async def main():
        return await awaitable()

    @kind.scope(1)
    @functools.cache
    def numbers():
        yield from range(3)

    assert asyncio.run(main()) == 1
    assert [next(numbers()) for _ in range(3)] == [0, 1, 2]


def test_a_chain_of_jobs_keeps_no_earlier_values():
    config, values, executor = keel.Config("depth", None), weakref.WeakSet(), keel.Executor()

    class Value:
        pass

    def link(left):
        values.add(value := Value())
        with config.scope(value):
            if left:
                return executor.submit(link, left - 1)
        gc.collect()
        return len(values)

    result = link(200)
    while not isinstance(result, int):
        result = result.result()
    assert result < 20


def test_copies_of_a_jobs_context_see_what_it_set():
    config, executor = keel.Config("depth", PLAIN), keel.Executor()

    def read():
        return config.value

    def job():
        config.set_local(5)
        nested = executor.submit(contextvars.copy_context().run, read).result()
        return read(), nested, on_another_thread(read), in_tasks(lambda: on_another_thread(read))

    with config.scope(1):
        assert (executor.submit(job).result(), read()) == ((5, 5, 5, {5}), 1)


def test_scopes_that_a_finished_generator_left_open_can_be_ended(kind):
    shared = kind.scope(1)

    def start():
        shared.__enter__()

    def generator():
        for _ in range(2):
            yield start()

    list(generator())
    shared.__exit__()
    shared.__exit__()
    assert (kind.peek(), kind.read()) == (PLAIN, PLAIN)


def test_an_event_loop_that_is_a_generator_owns_no_tasks_scope(kind):
    stack = contextlib.ExitStack()

    async def task():
        stack.enter_context(kind.scope(1))
        await asyncio.sleep(0)

    def loop():  # Trio's is like this.
        context = contextvars.copy_context()
        context.run(task().send, None)
        yield contextvars.copy_context().run(kind.read), context.run(kind.read)
        context.run(stack.close)

    async def main():
        return list(loop())

    assert asyncio.run(main()) == [(PLAIN, 1)]


def test_an_exit_ends_its_own_entry_even_if_that_no_longer_holds(kind):
    shared = kind.scope(1)

    def out_of_order():
        stack = contextlib.ExitStack()
        stack.enter_context(kind.scope(2))
        with shared:
            stack.close()

    with shared:
        out_of_order()
        assert kind.read() == 1
