import contextlib
import threading

import pytest

import keel


@pytest.fixture
def pool():
    with keel.Pool(1) as pool:
        yield pool


@pytest.fixture
def busy(pool):
    """A context in which the only thread of `pool` is taken."""

    @contextlib.contextmanager
    def context():
        started, go = threading.Event(), threading.Event()
        keel.Executor(pool).submit(lambda: (started.set(), go.wait()))
        started.wait()
        try:
            yield
        finally:
            go.set()

    return context
