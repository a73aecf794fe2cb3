"""Compares and fingerprints jaxprs, and adjusts Pallas block specs. It needs the `jax` extra."""

import dataclasses
import hashlib
from collections.abc import Iterable
from typing import Any

import jax
import jaxlib.version
from jax.experimental import pallas

from keel._jaxpr import export_pair, export_stable

__all__ = [
    "block_spec_with_prefetch",
    "compare_jaxprs",
    "explain_jaxprs",
    "filter_no_block_specs",
    "fingerprint",
]

_ENCODING = "keel-jaxpr-1"


def compare_jaxprs(a: Any, b: Any) -> bool:
    """Whether two jaxprs, open or closed, are one program but for names, order and dead code."""
    graph_a, graph_b = export_pair(a, b)
    return graph_a == graph_b


def explain_jaxprs(a: Any, b: Any) -> str | None:
    """Where two jaxprs part and what differs there; None if `compare_jaxprs` finds them equal."""
    graph_a, graph_b = export_pair(a, b)
    return graph_a.explain(graph_b)


def fingerprint(jaxpr: Any) -> bytes:
    """16 bytes that equal jaxprs share in every process that has the same version of JAX.

    Raises `keel.Error` with the name of a parameter, primitive or constant that has no stable form.
    """
    graph = export_stable(jaxpr)
    header = f"{_ENCODING}\n{jax.__version__}\n{jaxlib.version.__version__}\n"
    return hashlib.sha256(header.encode() + graph.fingerprint()).digest()[:16]


def filter_no_block_specs(values: Any, specs: Any) -> tuple[Any, Any]:
    """Both trees, which have one shape, with None in each wherever the spec is `no_block_spec`."""
    value_leaves, tree = _flatten(values)
    spec_leaves, spec_tree = _flatten(specs)
    if tree != spec_tree:
        raise ValueError(f"the values have the shape {tree}, but the specs have {spec_tree}")
    for position, spec in enumerate(spec_leaves):
        if spec is pallas.no_block_spec:
            value_leaves[position] = spec_leaves[position] = None
    return jax.tree.unflatten(tree, value_leaves), jax.tree.unflatten(tree, spec_leaves)


def block_spec_with_prefetch(specs: Any, extra: Iterable[Any]) -> Any:
    """The tree of specs, with `extra` appended to the arguments of each index map.

    `no_block_spec`, None and a spec with no index map come back as they are.
    """
    prefetch = tuple(extra)

    def bind(spec: Any) -> Any:
        if spec is pallas.no_block_spec or (index_map := spec.index_map) is None:
            return spec
        return dataclasses.replace(spec, index_map=lambda *grid: index_map(*grid, *prefetch))

    return jax.tree.map(bind, specs)


def _flatten(tree: Any) -> tuple[list[Any], Any]:
    """The leaves and the shape of a tree in which None holds a position."""
    return jax.tree.flatten(tree, is_leaf=lambda leaf: leaf is None)
