"""keel.tvm.install() in a process that has used TVM. It is for good, so each gets a process."""

import ctypes
import multiprocessing
import os
import subprocess
import sys
import threading
import warnings
from pathlib import Path

import pytest
import tvm
from tvm.script import tirx as T

pytestmark = pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="nothing is on TVM's pool")


@T.prim_func(s_tir=True)
def before_and_after_a_barrier(count: T.int32):
    with T.attr(0, "pragma_parallel_launch_point", 1):
        with T.attr(0, "pragma_parallel_barrier_when_finish", 1):
            for i in T.parallel(count):
                T.call_packed("test.step", i)
        for i in T.parallel(count):
            T.call_packed("test.step", count + i)


class Kernel:
    """A function of a module, which shows where its tasks run."""

    def __init__(self, file=None):
        module = tvm.tirx.build(before_and_after_a_barrier, target="llvm")
        if file:
            module.export_library(file)
            module = tvm.runtime.load_module(file)
        # As in many programs, Python keeps no reference to the module itself.
        self.function = module["before_and_after_a_barrier"]

    def runs_on_keel(self):
        self.function(2)
        items, threads = zip(*steps, strict=True)
        steps.clear()
        assert sorted(items[:2]) + sorted(items[2:]) == [0, 1, 2, 3]
        return any(thread.startswith("keel-") for thread in threads)


steps = []
on_first_step = []


def step(item):
    if item == 0 and on_first_step:
        on_first_step.pop()()
    steps.append((item, Path(f"/proc/self/task/{threading.get_native_id()}/comm").read_text()))


def install():
    """Returns what it warns of."""
    import keel.tvm

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        keel.tvm.install()
    return [str(warning.message) for warning in caught]


def a_module_from_a_file_moves(file):
    kernel = Kernel(file)
    assert not kernel.runs_on_keel()
    assert install() == []
    assert kernel.runs_on_keel()
    in_memory = Kernel()
    assert in_memory.runs_on_keel()
    assert install() == []


def a_module_moves_while_it_runs(file):
    kernel = Kernel(file)
    on_first_step.append(install)
    assert not kernel.runs_on_keel()
    assert kernel.runs_on_keel()


def a_module_in_memory_stays_with_a_warning_while_it_lives(_):
    import keel

    kernel = Kernel()
    (warning,) = install()
    assert "stay on TVM's pool" in warning
    assert keel.install().stayed["TVM"] == warning
    assert not kernel.runs_on_keel()
    del kernel
    assert install() == []


def nothing_is_said_of_a_module_that_has_not_been_used(_):
    module = tvm.tirx.build(before_and_after_a_barrier, target="llvm")
    assert install() == []
    module(2)
    assert any(thread.startswith("keel-") for _, thread in steps)


def an_old_version_is_told_which_is_needed(_):
    import keel.tvm

    tvm.__version__ = "0.9.dev0"
    needed = r"needs TVM 0\.\d+ or later, and this is 0\.9\.dev0"
    with pytest.warns(RuntimeWarning, match=needed):
        keel.tvm.install()
    # Before 0.22 there is no such library.
    load = ctypes.CDLL
    ctypes.CDLL = lambda name, *mode: load(f"no_{name}", *mode)
    with pytest.raises(keel.Error, match=needed):
        keel.tvm.install()


def installing_every_host_moves_tvm(file):
    import keel

    kernel = Kernel(file)
    assert "TVM" in keel.install().moved
    assert kernel.runs_on_keel()


def keel_gets_the_cpus_that_tvms_pool_took_from_the_main_thread(threads):
    import keel.topology

    os.environ.update(TVM_BIND_THREADS="1", TVM_NUM_THREADS=threads)
    cpus = os.sched_getaffinity(0)
    assert not Kernel().runs_on_keel()
    assert set(keel.topology.allowed_cpus()) == cpus


def tvms_pool_of_one(_):
    keel_gets_the_cpus_that_tvms_pool_took_from_the_main_thread("1")


def tvms_pool_of_two(_):
    keel_gets_the_cpus_that_tvms_pool_took_from_the_main_thread("2")


def run(scenario, file):
    tvm.register_global_func("test.step", step)
    scenario(file)


@pytest.mark.parametrize(
    "scenario",
    [
        a_module_from_a_file_moves,
        a_module_moves_while_it_runs,
        a_module_in_memory_stays_with_a_warning_while_it_lives,
        nothing_is_said_of_a_module_that_has_not_been_used,
        an_old_version_is_told_which_is_needed,
        installing_every_host_moves_tvm,
        tvms_pool_of_one,
        tvms_pool_of_two,
    ],
)
def test_installing_late(scenario, tmp_path, monkeypatch):
    monkeypatch.setenv("TVM_NUM_THREADS", "2")
    monkeypatch.setenv("TVM_BIND_THREADS", "0")
    arguments = (scenario, str(tmp_path / "module.so"))
    child = multiprocessing.get_context("spawn").Process(target=run, args=arguments)
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0


def test_tvm_moves_when_it_is_imported_after_keel_install(monkeypatch):
    monkeypatch.setenv("TVM_NUM_THREADS", "2")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
    program = """
import keel
assert "TVM" not in keel.install().moved
import keel.tvm
assert "TVM" in keel.report().moved
import test_install as here
here.tvm.register_global_func("test.step", here.step)
assert here.Kernel().runs_on_keel()
assert here.install() == []
"""
    child = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert (child.returncode, child.stderr) == (0, b"")
