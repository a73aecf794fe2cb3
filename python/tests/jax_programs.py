"""Programs that use a broad range of JAX. Each call makes all of its inner functions afresh."""

import functools

import jax
import jax.numpy as jnp
import jax.scipy as jsp
import numpy as np
from jax import lax
from jax.ad_checkpoint import checkpoint_name
from jax.experimental import checkify, io_callback, ode, sparse
from jax.experimental import pallas as pl
from jax.experimental.buffer_callback import buffer_callback
from jax.experimental.custom_partitioning import custom_partitioning
from jax.experimental.layout import Layout, with_layout_constraint
from jax.experimental.pallas import tpu as pltpu
from jax.experimental.xla_metadata import set_xla_metadata
from jax.sharding import AxisType, NamedSharding

X = np.float32([[4, 1], [1, 3]])
LIKE_X = jax.ShapeDtypeStruct(X.shape, X.dtype)
POLICIES = jax.checkpoint_policies


def trace(program):
    jax.clear_caches()
    return jax.make_jaxpr(lambda x: program(x))(X)


def mesh(kind=AxisType.Auto):
    return jax.make_mesh((1,), ("d",), (kind,))


def host(x):
    return np.sin(x)


def remat(policy):
    return jax.checkpoint(lambda x: jnp.sin(checkpoint_name(x @ x, "a")), policy=policy)


def summed_grad(f):
    return jax.grad(lambda x: f(x).sum())


def root(x):
    return lax.custom_root(
        lambda u: u - x, x, lambda f, u: u - f(u), lambda g, y: y / g(jnp.ones_like(X))
    )


def linear(x):
    return jax.custom_derivatives.linear_call(lambda r, u: r * u, lambda r, u: u * r, X, x)


def solve(x):
    return lax.custom_linear_solve(lambda u: x @ u, x[0], lambda _, b: b / 2, symmetric=True)


def own_jvp(x):
    f = jax.custom_jvp(lambda x: jnp.sin(x))
    f.defjvp(lambda primals, tangents: (f(*primals), 2 * tangents[0]))
    return f(x)


def own_vjp(x, **options):
    f = jax.custom_vjp(lambda x: jnp.sin(x))
    f.defvjp(lambda x: (jnp.sin(x), x), lambda x, g: (x * g,), **options)
    return f(x)


def own_vmap(x):
    f = jax.custom_batching.custom_vmap(lambda x: jnp.sin(x))
    f.def_vmap(lambda size, batched, x: (jnp.cos(x), True))
    return f(x)


def sharded(x, kind=AxisType.Auto):
    def body(x):
        moved = lax.ppermute(x, "d", [(0, 0)]) + lax.axis_index("d")
        return lax.psum(lax.all_gather(moved, "d", tiled=True), "d")

    return jax.shard_map(body, mesh=mesh(kind), in_specs=jax.P("d"), out_specs=jax.P())(x)


def explicit(x):
    with jax.sharding.use_abstract_mesh(mesh(AxisType.Explicit).abstract_mesh):
        return jnp.sin(jax.sharding.reshard(x, jax.P("d"))).sum(0)


def partitioned(x):
    f = custom_partitioning(lambda x: jnp.sin(x))
    f.def_partition(lambda mesh, args, result: (mesh, jnp.sin), sharding_rule="i j -> i j")
    return f(x)


def kernel(x, **options):
    def body(x, out, *scratch):
        @pl.when(pl.program_id(0) >= 0)
        def _():
            out[...] = x[pl.ds(0, 1), :] * 2

    spec = pl.BlockSpec((1, 2), lambda i: (i, 0))
    return pl.pallas_call(body, LIKE_X, grid=(2,), in_specs=[spec], out_specs=spec, **options)(x)


def with_refs(x):
    ref = jax.new_ref(x)
    lax.fori_loop(0, 2, lambda i, _: jax.ref.addupdate(ref, (i, slice(1)), x[0, :1]), None)
    return jax.freeze(ref)


def checked(x):
    def f(x):
        checkify.check(x[0, 0] > 0, "{} is negative", x[0, 0])
        return jnp.log(x)

    return checkify.checkify(f, errors=checkify.all_checks)(x)[1]


def annotated(x):
    with set_xla_metadata(a="1", b=2), jax.named_scope("scope"):
        return jnp.sin(x)


def random(x, impl):
    key = jax.random.fold_in(jax.random.split(jax.random.key(0, impl=impl))[0], 1)
    return jax.random.normal(key, (2,)), jax.random.permutation(key, x), jax.random.gamma(key, x)


def ffi(x):
    call = jax.ffi.ffi_call("scale", LIKE_X, vmap_method="sequential", input_output_aliases={0: 0})
    return call(x, n=np.int8(1), array=X, options={"b": 1.0, "a": ("c", b"text")})


# These have a fingerprint.
STABLE = {
    "arithmetic": lambda x: (jnp.tanh(x) ** 2 / 3).astype(jnp.bfloat16).view(jnp.int16) << 1,
    "products": lambda x: jnp.einsum("ij,jk", x, jnp.dot(x, x, precision="highest")),
    "dot_algorithm": lambda x: lax.dot(x, x, precision=lax.DotAlgorithmPreset.F32_F32_F32),
    "accuracy": lambda x: lax.exp(x, accuracy=lax.Tolerance(atol=1e-3)),
    "ragged_dot": lambda x: lax.ragged_dot(x, x[None], jnp.array([2])),
    "convolution": lambda x: jsp.signal.convolve2d(x, x),
    "indexing": lambda x: x.at[jnp.array([0]), 1:].add(x[x.argmax(0), 0].sum()).at[0].max(1),
    "scatter_apply": lambda x: x.at[0].apply(lambda v: jnp.sin(v)),
    "sorting": lambda x: (jnp.argsort(x), lax.top_k(x, 1), lax.approx_max_k(x, 1), jnp.median(x)),
    "windows": lambda x: lax.reduce_window(x, 1.0, lambda a, b: a * b, (1, 2), (1, 1), "SAME"),
    "pooling": summed_grad(
        lambda x: lax.reduce_window(x, -np.inf, lax.max, (1, 2), (1, 1), "SAME")
    ),
    "reduce": lambda x: lax.reduce(x, 1.0, lambda a, b: a * b + 1, (0,)),
    "cumulative": lambda x: lax.associative_scan(lambda a, b: a + b, jnp.cumprod(x, 0)),
    "fft": lambda x: jnp.fft.irfft(jnp.fft.rfft(x)),
    "linalg": lambda x: [f(x) for f in (jnp.linalg.svd, jnp.linalg.eigh, jnp.linalg.qr)],
    "inverse": lambda x: (jnp.linalg.inv(x), jnp.linalg.cholesky(x), jnp.linalg.eig(x)),
    "special": lambda x: (jsp.special.logsumexp(x), jsp.special.betainc(x, x, x / 9)),
    "nn": lambda x: jax.nn.softmax(jax.nn.gelu(jax.nn.relu(x))),
    "attention": lambda x: jax.nn.dot_product_attention(*[x[None]] * 3, is_causal=True),
    "resize": lambda x: jax.image.resize(x, (3, 3), "cubic"),
    "threefry": functools.partial(random, impl="threefry2x32"),
    "rbg": functools.partial(random, impl="rbg"),
    "captured": lambda x: x + jnp.asarray(X) + jax.random.normal(jax.random.key(1)),
    "scan": lambda x: lax.scan(lambda c, v: (c * v, c), x[0], x, unroll=2),
    "scan_grad": summed_grad(lambda x: lax.scan(lambda c, v: (c * v, c), x[0], x)[0]),
    "while": lambda x: lax.while_loop(lambda c: c.sum() < 99, lambda c: c * x, x),
    "switch": lambda x: lax.switch(x.argmax(), [jnp.sin, lambda x: -x], x),
    "platform": lambda x: lax.platform_dependent(x, cpu=lambda x: -x, default=jnp.sin),
    "jit": lambda x: jax.jit(lambda x: -x, donate_argnums=0)(x),
    "hessian": jax.hessian(lambda x: jnp.sin(x @ x).sum()),
    "remat_names": lambda x: remat(POLICIES.save_only_these_names("a", "b", "c"))(x),
    "remat_grad": lambda x: summed_grad(remat(POLICIES.save_any_names_but_these("a", "b")))(x),
    "remat_both": lambda x: remat(
        POLICIES.save_from_both_policies(POLICIES.dots_saveable, lambda *_, **__: True)
    )(-x),
    "custom_root": root,
    "custom_root_grad": summed_grad(root),
    "linear_call": linear,
    "linear_call_grad": summed_grad(linear),
    "linear_solve": solve,
    "linear_solve_grad": summed_grad(solve),
    "conjugate_gradient": lambda x: jsp.sparse.linalg.cg(lambda u: x @ u, x[0])[0],
    "odeint": summed_grad(lambda x: ode.odeint(lambda y, t: -y, x, jnp.arange(2.0))),
    "custom_jvp": own_jvp,
    "custom_vjp": own_vjp,
    "custom_vjp_remat": lambda x: jax.vjp(functools.partial(own_vjp, optimize_remat=True), x)[0],
    "custom_gradient": jax.custom_gradient(lambda x: (x, lambda g: 2 * g)),
    "custom_vmap": own_vmap,
    "composite": lambda x: lax.composite(lambda x, k: x * k, "my.scale")(x, k=2.0),
    "shard_map": sharded,
    "shard_map_grad": summed_grad(sharded),
    "explicit_sharding": explicit,
    "constraint": lambda x: lax.with_sharding_constraint(x, NamedSharding(mesh(), jax.P("d"))),
    "jit_shardings": lambda x: jax.jit(jnp.sin, out_shardings=NamedSharding(mesh(), jax.P()))(x),
    "device_put": lambda x: jax.device_put(x, jax.devices()[0]),
    "device_put_sharding": lambda x: jax.device_put(x, NamedSharding(mesh(), jax.P("d"))),
    "memory_space": lambda x: jax.device_put(x, jax.memory.Space.Host),
    "layout": lambda x: with_layout_constraint(x, Layout((1, 0))),
    "pmap": lambda x: jax.pmap(lambda x: lax.psum(x, "i"), "i")(x[:1]),
    "named_vmap": jax.vmap(lambda x: lax.pmean(x, "i"), axis_name="i"),
    "metadata": annotated,
    "pallas": functools.partial(kernel, interpret=True),
    "pallas_tpu": lambda x: kernel(
        x,
        scratch_shapes=[pltpu.VMEM((2,), jnp.float32), pltpu.SemaphoreType.DMA],
        compiler_params=pltpu.CompilerParams(dimension_semantics=["parallel"]),
        cost_estimate=pl.CostEstimate(flops=1, transcendentals=0, bytes_accessed=8),
        metadata={"a": "b"},
    ),
    "refs": with_refs,
    "sparse": lambda x: sparse.BCOO.fromdense(x, nse=4) @ x,
    "checkify": checked,
    "ffi": ffi,
    "barrier": lambda x: lax.optimization_barrier(lax.stop_gradient(x)),
    "debug_print": lambda x: jax.debug.print("{} {y} {}", x, "label", y=x),
    "debug_log": lambda x: jax.debug.log("{}", x),
    "searching": lambda x: (jnp.searchsorted(x[0], x), jnp.unique(x, size=2), jnp.frexp(x)),
    "exported": lambda x: jax.export.export(jax.jit(jnp.sin))(LIKE_X).call(x),
}

# The compiled code of these calls into this process.
CALLING_PYTHON = {
    "pure_callback": lambda x: jax.pure_callback(host, LIKE_X, x),
    "pure_callback_vmap": jax.vmap(
        lambda x: jax.pure_callback(host, x, x=x, vmap_method="sequential")
    ),
    "io_callback": lambda x: io_callback(host, LIKE_X, x, ordered=True),
    "buffer_callback": lambda x: buffer_callback(host, LIKE_X)(x),
    "debug_callback": lambda x: jax.debug.callback(host, x),
    "debug_callback_static": lambda x: jax.debug.callback(host, x, "label", n=1.5),
    "inspect_sharding": lambda x: jax.debug.inspect_array_sharding(x, callback=host),
    "partial_callback": lambda x: jax.pure_callback(functools.partial(np.add, 1.0), LIKE_X, x),
    "lambda_callback": lambda x: jax.pure_callback(lambda x: host(x), LIKE_X, x),
    "custom_partitioning": partitioned,
}
