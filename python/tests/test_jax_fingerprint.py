"""A function that is traced again, in this process or another, is the same program."""

import collections
import functools
import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.extend.core import Primitive
from jax_programs import CALLING_PYTHON, POLICIES, STABLE, X, remat, trace

import keel
from keel import _jax_objects
from keel.config import cache_key
from keel.jax import compare_jaxprs, explain_jaxprs, fingerprint


def run(program, **environment):
    command = [sys.executable, "-c", program]
    folder, environment = Path(__file__).parent, os.environ | environment
    # The search path may be relative to the directory that the tests were started in.
    environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, [folder, *sys.path]))
    return json.loads(subprocess.check_output(command, env=environment, timeout=240))


@functools.cache
def first_trace(name):
    return trace((STABLE | CALLING_PYTHON)[name])


@pytest.mark.parametrize("name", STABLE | CALLING_PYTHON)
def test_one_function_traced_twice_is_one_program(name):
    assert explain_jaxprs(first_trace(name), trace((STABLE | CALLING_PYTHON)[name])) is None


ELSEWHERE = """
import jax.experimental.pallas.tpu, json, jax, keel.jax
from jax_programs import STABLE, X
# Unlike the tests, this keeps JAX's caches from one program to the next.
jaxprs = {name: jax.make_jaxpr(STABLE[name])(X) for name in reversed(STABLE)}
print(json.dumps({name: keel.jax.fingerprint(jaxpr).hex() for name, jaxpr in jaxprs.items()}))
"""


def test_another_process_gives_the_same_fingerprints():
    here = {name: fingerprint(first_trace(name)).hex() for name in STABLE}
    assert run(ELSEWHERE, PYTHONHASHSEED="7") == here


def test_only_equal_programs_share_a_fingerprint():
    groups = collections.defaultdict(list)
    for name in STABLE:
        groups[fingerprint(first_trace(name))].append(name)
    assert [names for names in groups.values() if len(names) > 1] == []


def test_order_and_dead_code_do_not_count_but_types_and_constants_do():
    def of(function, argument=X):
        return fingerprint(jax.make_jaxpr(function)(argument))

    assert of(lambda x: (jnp.sin(x), -x)) == of(lambda x: (x * x, -x, jnp.sin(x))[:0:-1])
    assert of(lambda x: x + X) == of(lambda x: x + X.copy()) != of(lambda x: x + X.T * 2)
    assert len({of(jax.lax.neg, argument) for argument in (1.0, np.float32(1), 1, X)}) == 4


def test_a_policy_is_ignored_since_only_differentiation_reads_it():
    programs = [remat(POLICIES.save_only_these_names(name)) for name in "ab"]
    assert len({jax.jit(lambda x, f=f: f(x)).lower(X).as_text() for f in programs}) == 1
    assert compare_jaxprs(*map(trace, programs))
    assert not compare_jaxprs(*(trace(jax.jacrev(program)) for program in programs))


def test_symbolic_shapes_have_fingerprints():
    def of(shape, *constraints):
        sizes = jax.export.symbolic_shape(shape, constraints=constraints)
        return fingerprint(jax.make_jaxpr(jnp.ravel)(jax.ShapeDtypeStruct(sizes, jnp.float32)))

    assert of("a, b") == of("a, b") != of("a, a")
    assert of("a, b") != of("a, b", "a >= 2")


ON_DEVICES = """
import json, jax, keel.jax
a, b = jax.devices()
meshes = [jax.sharding.Mesh(devices, "d") for devices in ([a, b], [b, a])]
places = [a, b, *(jax.NamedSharding(m, spec) for m in meshes for spec in (jax.P(), jax.P("d")))]
jaxprs = [jax.make_jaxpr(lambda x: jax.device_put(x, p))(jax.numpy.ones(2)) for p in places]
print(json.dumps([keel.jax.fingerprint(jaxpr).hex() for jaxpr in jaxprs]))
"""


def test_devices_their_order_and_shardings_count():
    found = run(ON_DEVICES, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="2")
    assert len(set(found)) == len(found) == 6


def test_a_mesh_can_be_a_setting_with_a_fingerprint():
    setting, found = keel.Config("mesh", None, in_cache_key=True), []
    for axis in "xyx":
        setting.set_global(jax.make_mesh((1,), (axis,)))
        found.append(cache_key().fingerprint())
    assert found[0] == found[2] != found[1]


def assert_refused(jaxpr, message):
    with pytest.raises(keel.Error, match=message) as refused:
        fingerprint(jaxpr)
    assert refused.value.status == keel.Status.UNSUPPORTED


@pytest.mark.parametrize("name", CALLING_PYTHON)
def test_a_call_into_python_is_refused_by_the_name_of_its_parameter(name):
    assert_refused(first_trace(name), r"parameter '(callback|partition)' of \w+ has no stable form")


def test_captured_refs_and_tracers_are_refused():
    ref = jax.new_ref(jnp.zeros(2))
    assert_refused(trace(jax.jit(lambda _: ref[...])), "captured constant of type Ref")
    trace(lambda y: assert_refused(trace(lambda x: x + y), "captured constant .*Tracer"))


def test_a_users_primitive_is_refused_even_under_one_of_jaxs_names():
    impostor = Primitive("sin")
    impostor.def_abstract_eval(lambda x: x)
    assert_refused(trace(impostor.bind), "the primitive 'sin' has no stable form")


def test_jaxs_primitives_all_have_different_names():
    for back_end in ("tpu", "tpu_sc"):
        importlib.import_module(f"jax.experimental.pallas.{back_end}")
    assert not _jax_objects.is_own(Primitive("new"))
    names = collections.Counter(map(_jax_objects.stable_name, _jax_objects._own_primitives))
    assert len(names) > 200 and [name for name, count in names.items() if count > 1] == []


def test_the_version_of_jax_counts(monkeypatch):
    before = fingerprint(first_trace("nn"))
    monkeypatch.setattr(jax, "__version__", "0.0.1")
    assert fingerprint(first_trace("nn")) != before


RECORDED = {
    "0.10.2": "6f4c5d3b7a89f0793ec84d5a209c5576",
    "0.12.2": "f503b2ed981349a55cc43df0479cb1d2",
}


@pytest.mark.skipif(jax.__version__ not in RECORDED, reason="none is recorded for this JAX")
def test_the_encoding_has_not_changed():
    found = b"".join(fingerprint(first_trace(name))[:4] for name in ("nn", "rbg", "scan", "ffi"))
    assert found.hex() == RECORDED[jax.__version__]


def test_a_function_is_not_a_jaxpr():
    with pytest.raises(TypeError, match="is a function, not a jaxpr"):
        fingerprint(trace)
