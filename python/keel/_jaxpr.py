"""Walks jaxprs into graphs. Whatever it does not understand can only make two of them unequal."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal

from keel.graph import Access, Builder, Effect, Graph

# Parameters that cannot change what an equation computes, and are new or different at each trace.
_IGNORED_PARAMS = {
    "custom_jvp_call": {"jvp_jaxpr_fun"},
    "custom_vjp_call": {"bwd", "fwd_jaxpr_thunk", "out_trees"},
    "custom_vmap_call": {"rule"},
    "jit": {"name"},
    "reduce": {"computation"},
}
# JAX's effect classes are private, so they are known by name. These only say that a mesh axis or a
# local ref is used somewhere.
_HARMLESS_EFFECTS = {"InternalMutableArrayEffect", "NamedAxisEffect"}
_READING_EFFECTS = {"DebugEffect", "ReadEffect"}
# Primitives that have state, but declare no effect.
_STATEFUL_PRIMITIVES = {"rng_uniform"}

# What an equation does to each value, and under None to the global resource.
_Accesses = dict[int | None, Access]


def export_pair(a: Any, b: Any) -> tuple[Graph, Graph]:
    """Graphs that compare with each other, but not with those from another call."""
    for name, jaxpr in (("a", a), ("b", b)):
        if not _is_jaxpr(jaxpr):
            raise TypeError(
                f"{name} is a {type(jaxpr).__name__}, not a jaxpr; use jax.make_jaxpr(f)(*args)"
            )
    exporter = _Exporter()
    return exporter.region(a).graph, exporter.region(b).graph


def _is_jaxpr(value: object) -> bool:
    return hasattr(value, "eqns") and hasattr(value, "outvars")


def _is_ref(atom: Any) -> bool:
    return isinstance(atom.aval, jax.ref.AbstractRef)


def _note(accesses: _Accesses, resource: int | None, access: Access) -> None:
    if accesses.get(resource) is not Access.WRITE:
        accesses[resource] = access


def _bits(value: Any, aval: Any) -> bytes | None:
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


class _Names:
    """Readable names for objects, the same only for those that are equal."""

    def __init__(self, show: Callable[[Any], str]) -> None:
        self._show = show
        # Each object is kept, so that no other can take its `id`.
        self._known: dict[Hashable, tuple[str, object]] = {}
        self._uses: Counter[str] = Counter()

    def __call__(self, value: object) -> str:
        try:
            return self._name((type(value), value), value)
        except TypeError:
            return self.by_identity(value)

    def by_identity(self, value: object) -> str:
        return self._name(id(value), value)

    def _name(self, key: Hashable, value: object) -> str:
        if (known := self._known.get(key)) is None:
            name = self._show(value).replace("#", "")
            self._uses[name] += 1
            if self._uses[name] > 1:
                name += f"#{self._uses[name]}"
            known = self._known[key] = name, value
        return known[0]


@dataclasses.dataclass
class _Region:
    graph: Graph
    # The type of each outside object that it acts on, and what it does to it, by name.
    captured: dict[str, tuple[str, Access]]
    global_access: Access | None


class _Exporter:
    """What the jaxprs of one comparison share."""

    def __init__(self) -> None:
        self.op_name = _Names(lambda primitive: primitive.name)
        self.type_name = _Names(str)
        self.extern_name = _Names(lambda value: type(value).__name__).by_identity
        self._opaque = _Names(lambda value: repr(value).replace("<", "(").replace(">", ")"))
        self._regions: dict[int, tuple[_Region, object]] = {}

    def region(self, jaxpr: Any) -> _Region:
        if id(jaxpr) not in self._regions:
            self._regions[id(jaxpr)] = _Walk(self).over(jaxpr), jaxpr
        return self._regions[id(jaxpr)][0]

    def describe(self, value: Any, regions: list[_Region]) -> str:
        """Text that only an equal parameter has. Any jaxprs in it are added to `regions`."""
        kind = type(value)
        if value is None or kind in (bool, int, str, bytes):
            return repr(value)
        if _is_jaxpr(value):
            regions.append(self.region(value))
            return f"region {len(regions) - 1}"
        # `==` would take 0.0 for -0.0, and no NaN for itself.
        if isinstance(value, float | complex | np.inexact):
            return f"{value!r}:{np.asarray(value).tobytes().hex()}"
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return f"array({value.dtype}, {value.shape}, {value.tobytes().hex()})"
        if isinstance(value, jax.Array) and (bits := _bits(value, jax.typeof(value))) is not None:
            return f"array({self.type_name(jax.typeof(value))}, {bits.hex()})"

        if isinstance(value, tuple | list):
            parts = [self.describe(item, regions) for item in value]
        elif isinstance(value, set | frozenset):
            parts = sorted(self.describe(item, regions) for item in value)
        elif kind is dict:
            keys = sorted((self.describe(key, regions), key) for key in value)
            parts = [f"{text}: {self.describe(value[key], regions)}" for text, key in keys]
        elif dataclasses.is_dataclass(kind) and value.__dataclass_params__.eq:
            names = [field.name for field in dataclasses.fields(value) if field.compare]
            parts = [f"{name}={self.describe(getattr(value, name), regions)}" for name in names]
        else:
            return f"<{self._opaque(value)}>"
        prefix = "" if kind is tuple else f"<{self._opaque(kind)}>"
        return f"{prefix}({', '.join(parts)})"


class _Walk:
    """Exports one jaxpr."""

    def __init__(self, exporter: _Exporter) -> None:
        self._exporter = exporter
        self._builder = Builder()
        self._values: dict[object, int] = {}
        # The name and the type of each value that is an outside object.
        self._externs: dict[int | None, tuple[str, str]] = {}
        # Refs that may share their storage with another.
        self._aliased: set[int] = set()
        self._accesses: _Accesses = {}

    def over(self, closed: Any) -> _Region:
        jaxpr = getattr(closed, "jaxpr", closed)
        consts = getattr(closed, "consts", ())
        for var in [*jaxpr.constvars[len(consts) :], *jaxpr.invars]:
            self._values[var] = self._builder.add_input(self._exporter.type_name(var.aval))
        for var, const in zip(jaxpr.constvars, consts, strict=False):
            self._values[var] = self._add_constant(const, var.aval)
        for eqn in jaxpr.eqns:
            self._add_equation(eqn)
        graph = self._builder.finish([self._value(atom) for atom in jaxpr.outvars])
        captured = {
            name: (type_name, self._accesses[value])
            for value, (name, type_name) in self._externs.items()
            if value in self._accesses
        }
        return _Region(graph, captured, self._accesses.get(None))

    def _value(self, atom: Any) -> int:
        if isinstance(atom, Literal):
            return self._add_constant(atom.val, atom.aval)
        return self._values[atom]

    def _add_constant(self, value: object, aval: Any) -> int:
        type_name = self._exporter.type_name(aval)
        if (bits := _bits(value, aval)) is None:
            return self._add_extern(self._exporter.extern_name(value), type_name)
        return self._builder.add_constant(type_name, bits)

    def _add_extern(self, name: str, type_name: str) -> int:
        value = self._builder.add_extern(type_name, name)
        self._externs[value] = name, type_name
        return value

    def _add_equation(self, eqn: Any) -> None:
        exporter = self._exporter
        regions: list[_Region] = []
        ignored = _IGNORED_PARAMS.get(eqn.primitive.name, ())
        attributes = {
            name: exporter.describe(value, regions)
            for name, value in sorted(eqn.params.items())
            if name not in ignored
        }
        attributes["equation context"] = exporter.describe(eqn.ctx, regions)

        operands = [self._value(atom) for atom in eqn.invars]
        refs = {value for atom, value in zip(eqn.invars, operands, strict=True) if _is_ref(atom)}
        accesses = self._declared_accesses(eqn, refs)
        for region in regions:
            if region.global_access is not None:
                _note(accesses, None, region.global_access)
            # An outside ref that a nested jaxpr closes over shows nowhere in the equation.
            for name, (type_name, access) in sorted(region.captured.items()):
                operands.append(self._add_extern(name, type_name))
                _note(accesses, operands[-1], access)
        if not self._aliased.isdisjoint(accesses):
            accesses[None] = Access.WRITE
        for resource, access in accesses.items():
            _note(self._accesses, resource, access)

        positions: dict[int | None, int] = {value: at for at, value in enumerate(operands)}
        effects = [Effect(access, positions.get(on)) for on, access in accesses.items()]
        made_refs = [at for at, var in enumerate(eqn.outvars) if _is_ref(var)]
        results = self._builder.add_node(
            exporter.op_name(eqn.primitive),
            operands,
            [exporter.type_name(var.aval) for var in eqn.outvars],
            attributes=attributes,
            regions=[region.graph for region in regions],
            effects=effects + [Effect(Access.WRITE, result=at) for at in made_refs],
        )
        self._values.update(zip(eqn.outvars, results, strict=True))
        if refs and made_refs:
            self._aliased.update(refs, (results[at] for at in made_refs))

    def _declared_accesses(self, eqn: Any, refs: set[int]) -> _Accesses:
        accesses: _Accesses = {}
        for effect in eqn.effects:
            if (kind := type(effect).__name__) not in _HARMLESS_EFFECTS:
                value = self._values.get(getattr(effect, "input", None))
                access = Access.READ if kind in _READING_EFFECTS else Access.WRITE
                _note(accesses, value if value in refs else None, access)
        if eqn.primitive.name in _STATEFUL_PRIMITIVES:
            accesses[None] = Access.WRITE
        # Freezing and freeing declare nothing about their ref, and any other primitive might not.
        for ref in refs:
            accesses.setdefault(ref, Access.WRITE)
        return accesses
