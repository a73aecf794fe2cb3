"""No two jaxprs are equal, or share a fingerprint, if their parameters differ in any way."""

import collections
import dataclasses
import enum
import itertools
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental.layout import Layout
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import Primitive
from jax.extend.random import define_prng_impl, threefry_prng_impl
from jax_programs import LIKE_X, X, mesh, trace

import keel
from keel._forms import form_of
from keel.jax import compare_jaxprs, fingerprint

Pair = collections.namedtuple("Pair", "first second")
Level = enum.IntEnum("Level", ["ZERO", "ONE"], start=0)


@dataclasses.dataclass(frozen=True)
class Wrapped:
    """Equal to every other, but its value reaches the kernel."""

    value: object = dataclasses.field(compare=False)

    def __jax_array__(self):
        return self.value


NUMBERS = [bool, int, float, np.bool_, np.int8, np.uint8, np.int32, np.int64, np.float16]
NUMBERS += [np.float32, np.float64, jnp.bfloat16.dtype.type, lambda n: Level(int(n))]
TEXTS = ["1", b"1", "1, 1", "1', '1", "", "True"]


def attribute(shape, leaves, depth=0):
    """`shape` draws what `==` sees, and `leaves` draws the rest."""
    form = shape.choice(["number"] * 3 + ["text"] + ["tuple", "pair", "top"] * (depth < 3))
    if form == "number":
        number = shape.choice([0.0, 1.0])
        return leaves.choice(NUMBERS)(leaves.choice([0.0, -0.0]) if number == 0 else number)
    if form == "text":
        return leaves.choice(TEXTS)
    if form == "top" and depth == 0 and shape.random() < 0.3:
        return np.array([leaves.choice([0.0, -0.0]), 1], leaves.choice([np.float32, np.int32]))
    items = [attribute(shape, leaves, depth + 1) for _ in range(2)]
    if form == "top" and depth == 0:
        return dict(zip("ab", items, strict=True))
    return leaves.choice([tuple, Pair._make])(items) if form == "pair" else tuple(items[:1])


class Mutant(random.Random):
    """Makes the choices of `Random(seed)`, but for the one numbered `changed`."""

    def __init__(self, seed, changed):
        super().__init__(seed)
        self._left = changed

    def choice(self, options):
        at = self.randrange(len(options))
        self._left -= 1
        return options[(at + (self._left == -1)) % len(options)]


def ffi_call(value):
    """The jaxpr of a call with this attribute, and the code that JAX makes of it."""

    def call(x):
        return jax.ffi.ffi_call("kernel", LIKE_X)(x, value=value)

    # JAX's own caches go by `==`, and would give back an earlier call.
    jax.clear_caches()
    traced = jax.jit(call).trace(X)
    return traced.jaxpr, traced.lower().as_text()


@pytest.mark.parametrize("seed", range(30))
def test_calls_that_lower_differently_are_never_equal(seed):
    changes = [-1, -1, *range(5)]
    calls = [ffi_call(attribute(random.Random(seed), Mutant(seed, at))) for at in changes]
    assert compare_jaxprs(calls[0][0], calls[1][0])
    assert len({code for _, code in calls}) > 1
    for (a, code_a), (b, code_b) in itertools.combinations(calls, 2):
        is_equal = compare_jaxprs(a, b)
        assert (fingerprint(a) == fingerprint(b)) is is_equal
        assert code_a == code_b or not is_equal


@pytest.mark.parametrize(
    "wrap", [lambda v: {"k": v}, lambda v: np.array([v]), lambda v: Wrapped(v), lambda v: ((v,),)]
)
def test_no_wrapper_hides_a_difference(wrap):
    for values in [(1, 1.0), (0.0, -0.0), (np.int32(1), np.int64(1)), (np.float32(1), 1.0)]:
        (a, code_a), (b, code_b) = (ffi_call(wrap(value)) for value in values)
        assert code_a != code_b and not compare_jaxprs(a, b)


def identity(name):
    made = Primitive(name)
    made.def_abstract_eval(lambda x, **_: x)
    return made


def differ(f, a, b):
    return not compare_jaxprs(trace(lambda x: f(x, a)), trace(lambda x: f(x, b)))


class Handle(int):
    __hash__ = object.__hash__

    def __eq__(self, other):
        return self is other


def test_a_parameter_whose_equality_is_identity_is_compared_so_and_refused():
    one, other = Handle(1), Handle(1)
    a, again, b = (ffi_call(handle)[0] for handle in (one, one, other))
    assert compare_jaxprs(a, again) and not compare_jaxprs(a, b)
    with pytest.raises(keel.Error, match="Handle, which is known only by its identity"):
        fingerprint(a)


def test_the_order_of_a_dict_counts_unless_mlir_sorts_it():
    class Table(dict):
        __hash__ = object.__hash__

    one, other = Table(a=1, b=2), Table(b=2, a=1)
    (a, code_a), (b, code_b) = ffi_call(one), ffi_call(other)
    assert code_a == code_b and compare_jaxprs(a, b)
    custom = identity("custom")
    assert differ(lambda x, table: custom.bind(x, table=table), one, other)


@pytest.mark.parametrize(
    ("name", "parameter"), [("jit", "name"), ("remat2", "policy"), ("custom", "equation context")]
)
def test_nothing_is_ignored_in_a_users_primitive(name, parameter):
    custom = identity(name)
    assert differ(lambda x, value: custom.bind(x, **{parameter: value}), 1, 2)


def jaxs_own_values():
    for kind, axis in itertools.product(jax.sharding.AxisType, "xy"):
        yield from (made := jax.make_mesh((1,), (axis,), (kind,)), made.abstract_mesh)
    for spec in (jax.P(), jax.P(None), jax.P("d"), jax.P(None, "d"), jax.P(jax.P.UNCONSTRAINED)):
        yield from (spec, jax.NamedSharding(mesh(), spec))
    yield jax.NamedSharding(mesh(), jax.P(), memory_kind="pinned_host")
    yield from (jax.typeof(1.0), jax.typeof(np.float32(1)), LIKE_X, LIKE_X.update(weak_type=True))
    yield from (Layout((0, 1)), Layout((1, 0)), Layout((0, 1), ((2,),)))
    yield from (jax.lax.Tolerance(atol=1.0), jax.lax.Tolerance(rtol=1.0), jax.devices()[0])
    yield from map(jax.tree.structure, [(0,), [0], {1: 0}, {1.0: 0}, Pair(0, 0), (0, 0), None, 0])
    yield from (jax.lax.add_p, jax.lax.mul_p)


def test_jaxs_own_values_keep_all_of_their_state():
    one, again = ([form_of(value) for value in jaxs_own_values()] for _ in range(2))
    assert [form.text for form in one] == [form.text for form in again]
    assert len({form.text for form in one}) == len(one)
    assert [form.unstable for form in one if form.unstable] == []


def test_metadata_in_an_equations_context_counts():
    def annotated(x, value):
        with set_xla_metadata(key=value):
            return jax.lax.sin(x)

    assert differ(annotated, "a", "b")


def test_an_exported_function_counts_by_its_code_down_to_large_constants():
    def call(x, last):
        table = np.append(np.arange(50_000, dtype=np.float32), np.float32(last))
        return jax.export.export(jax.jit(lambda x: x[0, 0] * table))(LIKE_X).call(x)

    assert differ(call, 1, 2) and not differ(call, 1, 1)


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Static:
    value: object


def ignore(*_):
    pass


def test_a_callbacks_static_arguments_count():
    def call(x, argument):
        jax.debug.callback(ignore, x, argument)

    assert differ(call, Static(1), Static(1.0)) and not differ(call, Static(1), Static(1))
    assert differ(call, {1: X}, {1.0: X})
    for make in (set, collections.deque):
        log = make()
        assert differ(call, log, make()) and not differ(call, log, log)


def test_callbacks_that_fill_different_lists_differ():
    def call(x, log):
        jax.debug.callback(lambda x: log.append(x), x)

    log = []
    assert differ(call, log, []) and not differ(call, log, log)


def test_keys_whose_types_print_alike_differ():
    base = threefry_prng_impl
    rules = {name: getattr(base, name) for name in ("key_shape", "seed", "split", "fold_in")}
    other = define_prng_impl(**rules, random_bits=ignore, name="other", tag=base.tag)
    a, b = (jax.make_jaxpr(lambda k: k)(jax.random.key(0, impl=i)) for i in ("threefry2x32", other))
    assert str(a) == str(b) and not compare_jaxprs(a, b)


def test_the_function_behind_an_optimised_forward_pass_counts():
    def forward(x, primal):
        f = jax.custom_vjp(lambda x: primal(x))
        f.defvjp(lambda x: (jnp.sin(x), x), lambda x, g: (g,), optimize_remat=True)
        return jax.vjp(f, x)[0]

    assert differ(forward, jnp.sin, jnp.cos)
