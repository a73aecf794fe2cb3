"""Leaves out of an equation's parameters what cannot change its results."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from jax.extend.mlir import ir
from jax.interpreters.mlir import make_ir_context

from keel._jax_objects import is_own
from keel._objects import package_of

# Labels, and rules that only differentiation or batching uses. Each trace makes most of them anew.
_IGNORED = {
    "custom_jvp_call": {"jvp_jaxpr_fun"},
    "custom_vjp_call": {"bwd", "fwd_jaxpr_thunk", "out_trees"},
    "custom_vmap_call": {"rule"},
    "jit": {"name"},
    "linear_call": {"transpose_thunk"},
    "reduce": {"computation"},
    "remat2": {"policy"},
}


def _sorted_attributes(attributes: Any) -> object:
    """MLIR sorts a dictionary, so the kernel never sees the order in which it was written."""

    def in_order(value: Any) -> object:
        is_frozen = type(value).__name__ == "FrozenDict" and package_of(type(value)) == "jax"
        if is_frozen and all(type(key) is str for key in value):
            return dict(sorted(value.items()))
        return value

    return tuple((name, in_order(value)) for name, value in attributes)


def _traced(thunk: Callable[[], object]) -> object:
    """The jaxpr that replaces the equation when its residuals turn out to be unused."""
    try:
        return thunk()
    except Exception:
        return thunk


def _without_locations(exported: Any) -> object:
    """An exported function's bytes have the call stack that exported it."""
    with make_ir_context():
        module = ir.Module.parse(exported.mlir_module())
        code = module.operation.get_asm(enable_debug_info=False)
    fields = {field.name: getattr(exported, field.name) for field in dataclasses.fields(exported)}
    return fields | {"mlir_module_serialized": code, "_get_vjp": None}


def _without_time(record: Any) -> object:
    return record and (record.name, record.levelno, record.pathname, record.lineno)


_REDUCED: Mapping[str, Mapping[str, Callable[[Any], object]]] = {
    "call_exported": {"exported": _without_locations},
    "debug_print": {"logging_record": _without_time},
    "ffi_call": {"attributes": _sorted_attributes},
    "remat_opt": {"fun_jaxpr_thunk": _traced},
}


def params_of(eqn: Any) -> list[tuple[str, object]]:
    """The parameters that count, sorted by name."""
    params = sorted(eqn.params.items())
    ignored, reduced = _IGNORED.get(eqn.primitive.name, ()), _REDUCED.get(eqn.primitive.name, {})
    if not (ignored or reduced) or not is_own(eqn.primitive):
        return params
    return [
        (name, reduced[name](value) if name in reduced else value)
        for name, value in params
        if name not in ignored
    ]
