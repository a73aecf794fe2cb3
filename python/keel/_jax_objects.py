"""Tells which of JAX's own objects are values, and takes apart those that hide their state.

Most of their classes are private, so they are known by name. One that is renamed or new is known
only by its identity, which can make jaxprs unequal or refuse a fingerprint but never confuses two.
"""

import functools
import inspect
import sys
from typing import Any

import jax
import numpy as np
from jax.extend.core import Primitive

from keel import _objects

# Values that define no `==`, most of them because JAX interns them.
_VALUES = {
    "AbstractMesh",
    "JaxprEqnContext",
    "ManualAxisType",
    "Mesh",
    "P",
    "PartitionSpec",
    "SdyShardingRule",
    "Tolerance",
}

_own_primitives: set[Primitive] = set()


def is_jaxpr(value: object) -> bool:
    return hasattr(value, "eqns") and hasattr(value, "outvars")


def is_value(value: object) -> bool:
    """Whether another with the same state can stand in for it."""
    if isinstance(value, jax.core.Tracer | jax.Array | jax.Ref):
        return False
    kind = type(value)
    is_type = isinstance(value, jax.core.AbstractValue)
    return is_type or kind.__name__ in _VALUES or _objects.defines_equality(kind)


def is_callback(value: object) -> bool:
    # A mesh can be called, but only as a decorator.
    return callable(value) and type(value).__name__ not in _VALUES


def parts_of(value: Any) -> tuple[object, ...] | None:
    """All that tells it from other objects; None if its attributes are to be used, or nothing."""
    kind = type(value)
    if isinstance(value, jax.core.Tracer | jax.Ref):
        return None
    if isinstance(value, jax.Array):
        bits = bits_of(value, jax.typeof(value))
        return None if bits is None else ("array", jax.typeof(value), bits)
    if isinstance(value, jax.tree_util.PyTreeDef):
        node, data = value.node_data() or (None, None)
        return "tree", node, tuple(data or ()) if node is dict else data, *value.children()
    if isinstance(value, jax.Device):
        runtime = value.platform, value.client.platform_version
        return "device", *runtime, value.device_kind, value.process_index, value.id
    if isinstance(value, Primitive):
        return ("primitive", stable_name(value)) if is_own(value) else None
    if kind.__name__ == "DeviceList":
        return "devices", *value
    if kind.__name__ == "_DimExpr":
        constraints = getattr(value.scope, "_explicit_constraints", None)
        scope = value.scope if constraints is None else tuple(map(str, constraints))
        return "dimension", str(value), scope
    if kind.__module__.startswith("jaxlib.mlir") and _objects.defines_equality(kind):
        is_literal = any(base.__name__ in ("Attribute", "Type") for base in kind.__mro__)
        return ("mlir", str(value)) if is_literal else None
    if not is_value(value):
        # A marker such as UNSPECIFIED is known by the name that its module gives it.
        members = getattr(sys.modules.get(kind.__module__), "__dict__", {}).copy()
        if names := [name for name, member in members.items() if member is value]:
            return "global", kind.__module__, min(names)
    return None


def bits_of(value: Any, aval: Any) -> bytes | None:
    """An array's contents; None for a ref, a tracer, or anything else that cannot be read here."""
    if isinstance(value, jax.core.Tracer) or not isinstance(aval, jax.core.ShapedArray):
        return None
    if not getattr(value, "is_fully_addressable", True):
        return None
    if jax.numpy.issubdtype(aval.dtype, jax.dtypes.prng_key):
        with jax.ensure_compile_time_eval():
            return np.asarray(jax.random.key_data(value)).tobytes()
    if jax.numpy.issubdtype(aval.dtype, jax.dtypes.extended):
        return None
    return np.asarray(value, aval.dtype).tobytes()


def is_own(primitive: Primitive) -> bool:
    """Whether JAX defines it. Anyone can make another with the same name."""
    if primitive not in _own_primitives:
        for name, module in sys.modules.copy().items():
            if name.startswith("jax."):
                members = getattr(module, "__dict__", {}).copy().values()
                _own_primitives.update(m for m in members if issubclass(type(m), Primitive))
    return primitive in _own_primitives


def stable_name(primitive: Primitive) -> str:
    """For one of JAX's own. Pallas's back ends reuse names, so it has the module of a rule too."""
    rule: Any = primitive.abstract_eval
    if inspect.isfunction(rule):
        rule = inspect.getclosurevars(rule).nonlocals.get("abstract_eval", rule)
    while isinstance(rule, functools.partial):
        rule = rule.func
    return f"{primitive.name} in {getattr(rule, '__module__', None)}"
