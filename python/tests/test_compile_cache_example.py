import os
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/python/compile_cache.py"


def test_a_second_process_hits_until_a_marked_setting_changes(tmp_path):
    def run(seed, *flags):
        command = [sys.executable, EXAMPLE, tmp_path / "cache", *flags]
        environment = os.environ | {"PYTHONHASHSEED": seed}
        return subprocess.check_output(command, env=environment, text=True, timeout=120)

    assert run("1") == "miss: 64.0\n"
    assert run("2") == "hit: 64.0\n"
    assert run("3", "--fast-math") == "miss: 64.0\n"
    assert len(list((tmp_path / "cache").iterdir())) == 2


PRELUDE = """
import pathlib, platform, runpy, sys
import jax, jax.numpy as jnp, numpy as np
load_or_compile = runpy.run_path(sys.argv[1])["load_or_compile"]
def show(function):
    x = np.eye(2, dtype=np.float32) * 4
    compiled, outcome = load_or_compile(jax.make_jaxpr(function)(x), pathlib.Path(sys.argv[2]))
    (result,) = compiled(x)
    ids = sorted(device.id for device in result.devices())
    print(outcome.partition(" (")[0], np.asarray(result).sum(), *ids)
"""


def run_program(program, folder):
    command = [sys.executable, "-c", PRELUDE + program, EXAMPLE, folder]
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    return subprocess.check_output(command, env=environment, text=True, timeout=120).splitlines()


def test_a_hit_finds_the_kernels_that_lowering_registers(tmp_path):
    program = "jax.config.update('jax_num_cpu_devices', 1); show(jnp.linalg.cholesky)"
    assert run_program(program, tmp_path) == ["miss 4.0 0"]
    assert run_program(program, tmp_path) == ["hit 4.0 0"]


ON_DEVICES = """
a, b = jax.devices()
show(jax.lax.neg)
with jax.default_device(b):
    show(jax.lax.neg)
for devices in ([a, b], [b, a]):
    mesh = jax.sharding.Mesh(devices, "d")
    show(jax.shard_map(jax.lax.neg, mesh=mesh, in_specs=jax.P("d"), out_specs=jax.P("d")))
    with jax.set_mesh(mesh):
        show(jax.lax.neg)
"""


def test_a_hit_runs_on_the_devices_that_it_was_compiled_for(tmp_path):
    for outcome in ("miss", "hit"):
        expected = [f"{outcome} -8.0 {ids}" for ids in ["0", "1", *["0 1"] * 4]]
        assert run_program(ON_DEVICES, tmp_path) == expected


CHANGES = {
    "option": "jax.config.update('jax_disable_most_optimizations', True)",
    "machine": "platform.machine = lambda: 'another'",
    "features": """
read = pathlib.Path.read_text
more = {"/proc/cpuinfo": "flags : another"}
pathlib.Path.read_text = lambda path: read(path) + more.get(str(path), "")
""",
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_what_else_the_compiler_reads_is_in_the_key(tmp_path, change):
    program = f"show(jax.lax.neg); show(jax.lax.neg)\n{change}\nshow(jax.lax.neg)"
    assert run_program(program, tmp_path) == ["miss -8.0 0", "hit -8.0 0", "miss -8.0 0"]


def test_what_cannot_be_stored_runs_uncached_and_leaves_no_file(tmp_path):
    program = """
show(lambda x: jax.debug.print("printed") or x)
show(lambda x: jax.debug.callback(lambda: None) or x)
"""
    assert sorted(run_program(program, tmp_path)) == [*["not cached 8.0 0"] * 2, "printed"]
    assert list(tmp_path.iterdir()) == []
