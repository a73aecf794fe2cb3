"""A disk cache of compiled JAX functions. It needs Keel installed with its `jax` extra.

python compile_cache.py FOLDER               # miss
python compile_cache.py FOLDER               # hit
python compile_cache.py FOLDER --fast-math   # miss
"""

import argparse
import hashlib
import os
import pickle
import platform
import tempfile
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.serialize_executable import deserialize_and_load, serialize
from jax.extend.core import jaxpr_as_fun

import keel
import keel.jax

# The compiler reads this and the jaxpr does not show it, so it must be part of the key.
fast_math = keel.Config("fast_math", False, in_cache_key=True)


def host() -> object:
    """Compiled code uses every instruction that this kind of CPU has."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = "model name", "flags", "CPU part", "Features"
    return platform.machine(), sorted({line for line in lines if line.startswith(names)})


def file_name(jaxpr: Any, device: Any) -> str:
    target = device.device_kind, device.id, device.client.platform_version, host()
    mesh = jax.sharding.get_mesh()
    placement = None if mesh.empty else (mesh, mesh.device_ids.tolist())
    options = sorted(jax.config.values.items()), os.environ.get("XLA_FLAGS")
    key = keel.jax.fingerprint(jaxpr) + keel.config.cache_key().fingerprint()
    return hashlib.sha256(key + repr((target, placement, options)).encode()).hexdigest()


def load_or_compile(jaxpr: Any, folder: Path) -> tuple[Any, str]:
    """The compiled jaxpr, and where it came from. Whoever can write to `folder` can run code."""
    # A hit needs this too, since lowering is what registers kernels such as LAPACK's.
    lowered = jax.jit(jaxpr_as_fun(jaxpr)).lower(*jaxpr.in_avals)
    options: dict[str, str | bool] = {"xla_cpu_enable_fast_math": fast_math.value}
    device = jax.device_put(0).device
    try:
        path = folder / file_name(jaxpr, device)
    except keel.Error as error:
        return lowered.compile(options), f"not cached ({error})"
    if path.exists():
        (code, inputs, outputs), ids = pickle.loads(path.read_bytes())
        by_id = {each.id: each for each in device.client.devices()}
        devices = [by_id[number] for number in ids]
        return deserialize_and_load(code, inputs, outputs, device.client, devices), "hit"

    compiled: Any = lowered.compile(options)
    try:
        ids = [each.id for each in compiled.runtime_executable().local_devices()]
        entry = pickle.dumps((serialize(compiled), ids))
    except Exception as error:  # JAX has no one error for this. A debug print is one cause.
        return compiled, f"not cached ({error})"
    folder.mkdir(parents=True, exist_ok=True)
    # Another process sees the whole file or none of it.
    with tempfile.TemporaryDirectory(dir=folder) as drafts:
        draft = Path(drafts, path.name)
        draft.write_bytes(entry)
        draft.replace(path)
    return compiled, "miss"


def layer(x: jax.Array, weights: jax.Array) -> jax.Array:
    return jnp.sum(jax.nn.relu(x @ weights))


def main() -> None:
    parser = argparse.ArgumentParser(description="Compiles one layer, or loads it from a folder.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--fast-math", action="store_true")
    arguments = parser.parse_args()

    inputs = np.ones((4, 8), np.float32), np.ones((8, 2), np.float32)
    with fast_math.scope(arguments.fast_math):
        compiled, outcome = load_or_compile(jax.make_jaxpr(layer)(*inputs), arguments.folder)
    (result,) = compiled(*inputs)
    print(f"{outcome}: {result}")


if __name__ == "__main__":
    main()
