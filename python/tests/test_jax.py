import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import io_callback
from jax.experimental import pallas as pl
from jax.extend.core import Primitive

from keel.jax import block_spec_with_prefetch, compare_jaxprs, explain_jaxprs, filter_no_block_specs

X, Y = np.float32([1, 2, 3]), np.float32([4, 5, 6])


def trace(function, *args):
    # A new function object each time, or JAX would give back the jaxpr that it has cached.
    return jax.make_jaxpr(lambda *inner: function(*inner))(*(args or (X, Y)))


def judge(a, b):
    verdict = compare_jaxprs(a, b)
    assert compare_jaxprs(b, a) is verdict
    assert (explain_jaxprs(a, b) is None) is verdict
    return verdict


def same(f, g, *args):
    return judge(trace(f, *args), trace(g, *args))


def forward(x, y):
    a = jnp.tanh(x)
    b = jnp.exp(y)
    return a * b / y


def reordered(x, y):
    b = jnp.exp(y)
    a = jnp.tanh(x)
    return a * b / y


def commuted(x, y):
    return jnp.exp(y) * jnp.tanh(x) / y


def sharded(f):
    mesh = jax.make_mesh((1,), ("d",), (jax.sharding.AxisType.Auto,))
    return jax.shard_map(
        lambda x, y: lax.psum(f(x, y), "d"), mesh=mesh, in_specs=jax.P("d"), out_specs=jax.P()
    )


def with_custom_vjp(f):
    wrapped = jax.custom_vjp(f)
    wrapped.defvjp(lambda x, y: (f(x, y), None), lambda _, g: (g, g))
    return wrapped


def as_kernel(f, index_map=lambda i: (i,)):
    def kernel(x, y, out):
        out[...] = f(x[...], y[...])

    spec = pl.BlockSpec((1,), index_map)
    shape = jax.ShapeDtypeStruct(X.shape, X.dtype)
    return pl.pallas_call(
        kernel, shape, grid=(3,), in_specs=[spec, spec], out_specs=spec, interpret=True
    )


WRAPPERS = {
    "plain": lambda f: f,
    "jit": jax.jit,
    "vmap": jax.vmap,
    "shard_map": sharded,
    "scan": lambda f: lambda x, y: lax.scan(lambda c, v: (f(c, v), c), x[0], y),
    "cond": lambda f: lambda x, y: lax.cond(x[0] > 0, f, jnp.add, x, y),
    "while": lambda f: lambda x, y: lax.while_loop(lambda c: c[0] < 9, lambda c: f(c, y), x),
    "jvp": lambda f: lambda x, y: jax.jvp(f, (x, y), (y, x)),
    "grad": lambda f: jax.grad(lambda x, y: f(x, y).sum(), (0, 1)),
    "checkpoint": jax.checkpoint,
    "custom_vjp": with_custom_vjp,
    "custom_vmap": jax.custom_batching.sequential_vmap,
    "reduce": lambda f: lambda x, y: lax.reduce(x, y[0], lambda a, b: f(a, b), (0,)),
    "linear_solve": lambda f: (
        lambda x, y: lax.custom_linear_solve(jnp.negative, x, lambda _, b: f(b, y))
    ),
    "pallas_call": as_kernel,
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_order_is_free_but_operands_are_not(wrap):
    assert same(wrap(forward), wrap(reordered))
    assert not same(wrap(forward), wrap(commuted))


def test_open_jaxprs_and_a_jaxpr_against_itself():
    closed = trace(forward)
    assert judge(closed, closed)
    assert judge(closed.jaxpr, trace(reordered).jaxpr)
    assert not judge(closed.jaxpr, trace(commuted).jaxpr)


def test_a_kernels_index_maps_count():
    assert not same(as_kernel(forward), as_kernel(forward, lambda i: (2 - i,)))


def test_dead_and_repeated_pure_code_is_ignored():
    assert same(forward, lambda x, y: (jnp.sin(x), forward(x, y))[1])
    assert same(lambda x, _: jnp.sin(x) + jnp.sin(x), lambda x, _: (s := jnp.sin(x)) + s)


def test_inputs_outputs_and_results_are_positional_and_typed():
    assert not same(lambda x, y: (x, y), lambda x, y: (y, x))
    assert not same(lambda x, y: lax.sort((x, y))[0], lambda x, y: lax.sort((x, y))[1])
    first = trace(lambda x, *_: x + x, X)
    for args in [(X.astype(np.int8),), (X[:2],), (X, Y)]:
        assert not judge(first, trace(lambda x, *_: x + x, *args))
    assert not judge(trace(lax.neg, 1.0), trace(lax.neg, np.float32(1)))


@pytest.mark.parametrize("make", [np.array, jnp.array, lambda v: jnp.array(v, jnp.bfloat16)])
def test_captured_arrays_compare_by_contents(make):
    def scaled(values):
        array = make(np.float32(values))
        return lambda x, _: x * array

    assert same(scaled([0, 1, np.nan]), scaled([0, 1, np.nan]))
    assert not same(scaled([0, 1, 2]), scaled([0, 1, 3]))
    assert not same(scaled([0.0, 1, 2]), scaled([-0.0, 1, 2]))


def test_the_order_of_capture_is_free():
    a, b = jnp.array(X), jnp.array(Y)
    assert same(lambda x, y: (x + a, y + b), lambda x, y: (y + b, x + a)[::-1])


def test_captured_keys_compare_by_contents_even_while_tracing():
    def draw(seed):
        key = jax.random.key(seed)
        return lambda *_: jax.random.normal(key)

    zero, again, one = draw(0), draw(0), draw(1)
    verdicts = [same(zero, again), same(zero, one)]
    jax.make_jaxpr(lambda: verdicts.extend([same(zero, again), same(zero, one)]))()
    assert verdicts == [True, False] * 2


def test_captured_tracers_compare_by_identity():
    def outer(p, q):
        assert same(lambda x, _: x + p, lambda x, _: x + p)
        assert not same(lambda x, _: x + p, lambda x, _: x + q)

    trace(outer)


def test_scalars_compare_by_bits():
    assert not same(lambda x, _: x**-1, lambda x, _: x**-2)
    assert not same(lambda x, _: x * -1.0, lambda x, _: x * -2.0)
    assert not same(lambda x, _: lax.div(x, 0.0), lambda x, _: lax.div(x, -0.0))
    assert same(lambda x, _: x + float("nan"), lambda x, _: x + float("nan"))
    quiet, other = np.uint32([0x7FC00000, 0x7FC00001]).view(np.float32)
    assert not same(lambda x, _: x + quiet, lambda x, _: x + other)


def test_parameters_compare_exactly():
    def primitive():
        made = Primitive("custom")
        made.def_abstract_eval(lambda x, **_: x)
        return made

    class Opaque:
        def __repr__(self):
            return "Opaque"

    custom = primitive()
    values = [0, False, 0.0, -0.0, np.nan, "0", None, (0,), (0.0,), (-0.0,), ((0,),), ("a", "b")]
    values += [("a', 'b",), frozenset([0]), np.float32(0), np.int8(0), Opaque(), Opaque()]
    bound = [functools.partial(custom.bind, p=value) for value in values]
    for i, f in enumerate(bound):
        assert [same(f, g, X) for g in bound] == [i == j for j in range(len(bound))]
    assert not same(custom.bind, primitive().bind, X)


def test_relu_traced_twice_is_equal():
    first = trace(jax.nn.relu, X)
    jax.clear_caches()
    assert judge(first, trace(jax.nn.relu, X))


def test_a_context_that_changes_random_bits_counts():
    def bits(partitionable):
        with jax.threefry_partitionable(partitionable):
            return trace(lambda key: jax.random.bits(key, (2,)), jax.random.key(0))

    assert judge(bits(True), bits(True))
    assert not judge(bits(True), bits(False))


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["plain", "jit"])
def test_one_stateful_draw_differs_from_two(wrap):
    draw = wrap(lambda x, y: lax.rng_uniform(x[0], y[0], ()))
    assert not same(lambda x, y: draw(x, y) + draw(x, y), lambda x, y: (d := draw(x, y)) + d)


def on_refs(where):
    """Programs that run some `REF_STEPS` on two refs that start alike, then read both."""
    outside = jax.new_ref(jnp.zeros(3)), jax.new_ref(jnp.zeros(3))

    def program(order):
        def run(x, y, *given):
            refs = given or outside
            if where == "local":
                refs = jax.new_ref(jnp.zeros(3)), jax.new_ref(jnp.zeros(3))
            results = {name: REF_STEPS[name](*refs, x, y) for name in order}
            return results, refs[0][...], refs[1][...]

        return trace(run, X, Y, *(outside if where == "input" else ()))

    return program


REF_STEPS = {
    "a": lambda r, s, x, y: jax.ref.set(r, ..., x),
    "b": lambda r, s, x, y: jax.ref.set(s, ..., y),
    "A": lambda r, s, x, y: jax.ref.set(s, ..., x),
    "B": lambda r, s, x, y: jax.ref.set(r, ..., y),
    "r": lambda r, s, x, y: r[...],
    "0": lambda r, s, x, y: r[0],
    "_": lambda r, s, x, y: (r[...], None)[1],
    "+": lambda r, s, x, y: jax.ref.addupdate(r, ..., x),
    "*": lambda r, s, x, y: jax.ref.addupdate(r, ..., y),
    "l": lambda r, s, x, y: lax.fori_loop(0, 2, lambda i, _: jax.ref.addupdate(r, i, 1.0), None),
    "c": lambda r, s, x, y: lax.cond(x[0] > 0, lambda: jax.ref.set(r, ..., y), lambda: None),
    "j": lambda r, s, x, y: jax.jit(lambda: jax.ref.set(r, ..., y))(),
    "J": lambda r, s, x, y: jax.jit(lambda: jax.jit(lambda: jax.ref.set(r, 0, 1.0))())(),
    "g": lambda r, s, x, y: jax.jit(lambda: r[...])(),
    "p": lambda r, s, x, y: jax.debug.print("{}", x),
    "q": lambda r, s, x, y: jax.debug.print("{}", y),
    "P": lambda r, s, x, y: jax.debug.print("{}", x, ordered=True),
    "Q": lambda r, s, x, y: jax.debug.print("{}", y, ordered=True),
    "i": lambda r, s, x, y: io_callback(print, None, x),
}


@pytest.mark.parametrize("where", ["local", "outside", "input"])
def test_effects_commute_unless_one_writes_what_the_other_uses(where):
    program = on_refs(where)
    for order in ["ab", "r0", "rb", "lb", "cb", "jb", "Jb", "gr", "pq", "Pa", "ia"]:
        assert judge(program(order), program(order[::-1])), order
    for order in ["ar", "aB", "+*", "lr", "cr", "jr", "Jr", "ga", "jJ", "PQ", "pP", "iP"]:
        assert not judge(program(order), program(order[::-1])), order


@pytest.mark.parametrize("where", ["local", "outside", "input"])
def test_every_effect_counts_and_so_does_its_ref(where):
    program = on_refs(where)
    for one, other in [("ab", "AB"), ("a", "A"), ("a", "a_"), ("p", "pp"), ("a", "aj")]:
        assert not judge(program(one), program(other)), (one, other)


def test_outside_refs_compare_by_identity():
    def store(ref):
        return lambda x, _: jax.ref.set(ref, ..., x)

    r, s = jax.new_ref(jnp.zeros(3)), jax.new_ref(jnp.zeros(3))
    for wrap in (lambda f: f, jax.jit):
        assert same(wrap(store(r)), wrap(store(r)))
        assert not same(wrap(store(r)), wrap(store(s)))


def test_local_refs_that_start_alike_are_told_apart_by_their_writes():
    def twins(written, frozen):
        def run(x, y):
            refs = jax.new_ref(x), jax.new_ref(x)
            refs[written][...] = y
            return jax.freeze(refs[frozen])

        return run

    assert same(twins(0, 0), twins(1, 1))
    assert not same(twins(0, 0), twins(0, 1))


def test_a_ref_made_from_a_ref_may_be_a_view_of_it():
    view = Primitive("view")
    view.def_abstract_eval(lambda ref: ref)
    view.ref_primitive = view.ref_allocating = True

    def program(order):
        def run(x, y):
            ref = jax.new_ref(x)
            seen = view.bind(ref)
            steps = {"write": lambda: jax.ref.set(ref, ..., y), "read": lambda: seen[...]}
            return {name: steps[name]() for name in order}

        return run

    assert not same(program(["read", "write"]), program(["write", "read"]))


def test_a_long_chain_needs_no_recursion():
    def chain(x, _):
        return functools.reduce(lambda value, _: lax.sin(value), range(3000), x)

    assert same(chain, chain)


def test_a_jaxpr_called_twice_at_each_of_30_levels_is_walked_once():
    def nest(innermost):
        jaxpr = trace(innermost, X)
        template = trace(lambda x: (call := jax.jit(lax.neg))(call(x)), X)
        # Tracing such a nest can itself take exponential time, so it is put together from parts.
        for _ in range(30):
            eqns = [eqn.replace(params=eqn.params | {"jaxpr": jaxpr}) for eqn in template.eqns]
            jaxpr = template.jaxpr.replace(eqns=eqns)
        return jaxpr

    # No jaxpr is named in the assertion, since printing one on failure would not end either.
    verdicts = [judge(nest(lax.sin), nest(other)) for other in (lax.sin, lax.cos)]
    assert verdicts == [True, False]


def test_the_explanation_names_the_equation_and_the_parameter():
    explanation = explain_jaxprs(trace(lambda x, _: x**-1), trace(lambda x, _: x**-2))
    assert explanation == 'node 0 (integer_pow): attribute "y" is "-1" in a and "-2" in b'


def test_a_function_is_not_a_jaxpr():
    with pytest.raises(TypeError, match="b is a function, not a jaxpr"):
        compare_jaxprs(trace(forward), forward)


def test_filtering_keeps_positions_and_copies_nothing():
    spec = pl.BlockSpec((8,), lambda i: (i,))
    values, specs = filter_no_block_specs(
        {"a": [X, Y], "b": (Y, None)}, {"a": [spec, pl.no_block_spec], "b": (None, None)}
    )
    assert values["a"][0] is X and values["a"][1] is None and values["b"][0] is Y
    assert specs["a"][0] is spec and specs == {"a": [spec, None], "b": (None, None)}
    for mismatched in ([spec], (spec, spec), [spec, [spec]]):
        with pytest.raises(ValueError, match="shape"):
            filter_no_block_specs([X, Y], mismatched)


def test_prefetch_arguments_follow_the_grid_position_latest_first():
    spec = pl.BlockSpec((8, 128), lambda i, j, s: (i + s, j), memory_space=pl.ANY)
    unmapped = pl.BlockSpec((8, 128))
    bound = block_spec_with_prefetch([spec, {"k": pl.no_block_spec}, None, unmapped], (10,))
    assert bound[0].index_map(2, 3) == (12, 3)
    assert (bound[0].block_shape, bound[0].memory_space) == ((8, 128), pl.ANY)
    assert bound[1]["k"] is pl.no_block_spec and bound[2] is None and bound[3] is unmapped
    assert spec.index_map(2, 3, 1) == (3, 3)

    echo = pl.BlockSpec((1, 1, 1), lambda *args: args)
    twice = block_spec_with_prefetch(block_spec_with_prefetch(echo, [10]), iter([20]))
    assert twice.index_map(1) == twice.index_map(1) == (1, 20, 10)


def test_a_bound_spec_drives_a_kernel():
    def copy(x, out):
        out[...] = x[...]

    mirrored = block_spec_with_prefetch(pl.BlockSpec((1,), lambda i, last: (last - i,)), (2,))
    call = pl.pallas_call(
        copy,
        jax.ShapeDtypeStruct(X.shape, X.dtype),
        grid=(3,),
        in_specs=[mirrored],
        out_specs=pl.BlockSpec((1,), lambda i: (i,)),
        interpret=True,
    )
    assert call(X).tolist() == [3, 2, 1]
