"""An install is for good, so each scenario is a function that runs in a process of its own."""

import contextlib
import json
import multiprocessing
import os
import subprocess
import sys

ON_KEEL = ["-m", "keel"]


def run(scenario, *arguments, options=(), **variables):
    """Returns what the scenario returned, and its lines on stderr. Its file must call `main`."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("KEEL_", "OMP_", "GOMP_", "OPENBLAS_", "MKL_"))
    }
    threads = dict.fromkeys(["KEEL_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "2")
    result = subprocess.run(
        [sys.executable, *options, scenario.__code__.co_filename, scenario.__name__, *arguments],
        env=inherited | threads | variables,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout), result.stderr.splitlines()


def main(scenarios):
    print(json.dumps(scenarios[sys.argv[1]](*sys.argv[2:])))


def in_a_forked_child(function):
    with multiprocessing.get_context("fork").Pool(1) as child:
        return child.apply_async(function).get(100)


@contextlib.contextmanager
def counting():
    """Gives a dictionary, and fills it at the end with the regions on Keel and their members."""
    import keel

    counts, before = {}, keel.counters()
    yield counts
    done = keel.counters() - before
    counts.update(regions=done.regions, members=done.tasks_on_callers + done.tasks_on_workers)
