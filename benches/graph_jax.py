"""Times JAX's `compare_jaxprs` and Keel's on two copies of the balanced tree of graph.cc."""

import sys
import time
from collections.abc import Callable
from typing import Any

import jax
from jax._src.pallas.fuser import fuser_utils
from jax.extend.core import Var

import keel.jax


def tree(nodes: int) -> Any:
    """Copies traced equations, since tracing them all would take far longer than comparing."""
    traced = jax.make_jaxpr(lambda x: x**2 + x)(jax.numpy.zeros((8, 128))).jaxpr
    power, add = traced.eqns
    aval = traced.invars[0].aval
    eqns = [power.replace(params={"y": y}, outvars=[Var(aval)]) for y in range(nodes // 2)]
    for i in range(nodes // 2 - 1):
        operands = eqns[2 * i].outvars + eqns[2 * i + 1].outvars
        eqns.append(add.replace(invars=operands, outvars=[Var(aval)]))
    return traced.replace(eqns=eqns, outvars=eqns[-1].outvars)


def median_ms(compare: Callable[[Any, Any], bool], a: Any, b: Any) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        if not compare(a, b):
            raise AssertionError("the trees should be equal")
        times.append(time.perf_counter() - start)
    return sorted(times)[1] * 1000


def main() -> None:
    print(f"JAX {jax.__version__}, Python {sys.version.split()[0]}")
    for name, compare, sizes in [
        ("JAX", fuser_utils.compare_jaxprs, (100, 10_000, 100_000)),
        ("keel.jax", keel.jax.compare_jaxprs, (100, 10_000)),
    ]:
        for nodes in sizes:
            took = median_ms(compare, tree(nodes), tree(nodes))
            print(f"{name:<8} {nodes:>7} equations {took:>8.1f} ms")


if __name__ == "__main__":
    main()
