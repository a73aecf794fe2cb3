"""A disk cache of compiled JAX functions. It needs Keel installed with its `jax` extra.

python compile_cache.py FOLDER               # miss
python compile_cache.py FOLDER               # hit
python compile_cache.py FOLDER --fast-math   # miss
"""

import argparse
import hashlib
import os
import pickle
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


def compile_jaxpr(jaxpr: Any) -> Any:
    lowered = jax.jit(jaxpr_as_fun(jaxpr)).lower(*jaxpr.in_avals)
    return lowered.compile({"xla_cpu_enable_fast_math": fast_math.value})


def file_name(jaxpr: Any) -> str:
    device = jax.devices()[0]
    target = device.device_kind, device.client.platform_version, os.environ.get("XLA_FLAGS")
    key = keel.jax.fingerprint(jaxpr) + keel.config.cache_key().fingerprint()
    return hashlib.sha256(key + repr(target).encode()).hexdigest()


def load_or_compile(jaxpr: Any, folder: Path) -> tuple[Any, str]:
    """The compiled jaxpr, and where it came from. Whoever can write to `folder` can run code."""
    try:
        path = folder / file_name(jaxpr)
    except keel.Error as error:
        return compile_jaxpr(jaxpr), f"not cached ({error})"
    if path.exists():
        return deserialize_and_load(*pickle.loads(path.read_bytes())), "hit"
    compiled = compile_jaxpr(jaxpr)
    folder.mkdir(parents=True, exist_ok=True)
    # Another process sees the whole file or none of it.
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as draft:
        pickle.dump(serialize(compiled), draft)
    os.replace(draft.name, path)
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
