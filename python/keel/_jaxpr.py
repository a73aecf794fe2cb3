"""Walks jaxprs into graphs. Whatever it does not understand can only make two of them unequal."""

import dataclasses
import hashlib
from collections import Counter
from collections.abc import Hashable
from typing import Any

import jax
from jax.extend.core import Literal

from keel._forms import Form, form_of, no_stable_form
from keel._jax_objects import bits_of, is_jaxpr, is_own, stable_name
from keel._jax_params import params_of
from keel._native import Error, Status
from keel._objects import package_of
from keel.graph import Access, Builder, Effect, Graph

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
    _check_jaxpr("a", a)
    _check_jaxpr("b", b)
    exporter = _Exporter()
    return exporter.region(a).graph, exporter.region(b).graph


def export_stable(jaxpr: Any) -> Graph:
    """A graph that is the same in every process with this version of JAX, or else an `Error`."""
    _check_jaxpr("the argument", jaxpr)
    return _StableExporter().region(jaxpr).graph


def _check_jaxpr(name: str, value: object) -> None:
    if not is_jaxpr(value):
        raise TypeError(
            f"{name} is a {type(value).__name__}, not a jaxpr; use jax.make_jaxpr(f)(*args)"
        )


def _is_ref(atom: Any) -> bool:
    return isinstance(atom.aval, jax.ref.AbstractRef)


def _note(accesses: _Accesses, resource: int | None, access: Access) -> None:
    if accesses.get(resource) is not Access.WRITE:
        accesses[resource] = access


class _Names:
    """Readable names, the same only for the same key."""

    def __init__(self) -> None:
        # Each object is kept, so that no other can take its `id`.
        self._known: dict[Hashable, tuple[str, object]] = {}
        self._uses: Counter[str] = Counter()

    def __call__(self, key: Hashable, label: str, value: object) -> str:
        if (known := self._known.get(key)) is None:
            name = label.replace("#", "")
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
        self._op_names, self._type_names, self._extern_names = _Names(), _Names(), _Names()
        self._regions: dict[int, tuple[_Region, object]] = {}
        self._types: dict[int, tuple[str, object]] = {}
        self._texts: dict[int, str] = {}
        self._kept: list[tuple[object, Form]] = []

    def region(self, jaxpr: Any) -> _Region:
        if id(jaxpr) not in self._regions:
            self._regions[id(jaxpr)] = _Walk(self).over(jaxpr), jaxpr
        return self._regions[id(jaxpr)][0]

    def op_name(self, primitive: Any) -> str:
        return self._op_names(id(primitive), primitive.name, primitive)

    def extern_name(self, value: object, aval: Any) -> str:
        return self._extern_names(id(value), type(value).__name__, value)

    def type_name(self, aval: Any) -> str:
        if id(aval) not in self._types:
            self._types[id(aval)] = self._name_type(aval), aval
        return self._types[id(aval)][0]

    def describe(self, value: object, jaxprs: list[Any], subject: str) -> str:
        """Text that only an equal parameter has. Any jaxprs in it are added to `jaxprs`."""
        if (text := self._texts.get(id(value))) is None:
            count = len(jaxprs)
            text = self._form(value, jaxprs, subject).text
            if len(jaxprs) == count:
                self._texts[id(value)] = text
        return text

    def _name_type(self, aval: Any) -> str:
        # A type's own text leaves much out, such as which generator a key is for.
        return self._type_names(self._form(aval, None, "a type").text, str(aval), aval)

    def _form(self, value: object, jaxprs: list[Any] | None, subject: str) -> Form:
        form = form_of(value, jaxprs)
        self._kept.append((value, form))
        return form


class _StableExporter(_Exporter):
    """Uses no address, and no name that depends on what it has met before."""

    def __init__(self) -> None:
        super().__init__()
        self._ops: dict[object, str] = {}

    def op_name(self, primitive: Any) -> str:
        if primitive not in self._ops:
            if not is_own(primitive):
                why = "it is not JAX's own, so its name does not say what it computes"
                message = f"the primitive {primitive.name!r} has no stable form: {why}"
                raise Error(Status.UNSUPPORTED, message)
            self._ops[primitive] = stable_name(primitive)
        return self._ops[primitive]

    def extern_name(self, value: object, aval: Any) -> str:
        part = f"a {type(value).__name__}, which is known only by its identity"
        raise no_stable_form(f"the captured constant of type {aval}", part)

    def _name_type(self, aval: Any) -> str:
        text = self._form(aval, None, f"the type {aval}").text
        return hashlib.sha256(text.encode()).hexdigest()

    def _form(self, value: object, jaxprs: list[Any] | None, subject: str) -> Form:
        form = super()._form(value, jaxprs, subject)
        if form.unstable is not None:
            raise no_stable_form(subject, form.unstable)
        return form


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
        if (bits := bits_of(value, aval)) is None:
            return self._add_extern(self._exporter.extern_name(value, aval), type_name)
        return self._builder.add_constant(type_name, bits)

    def _add_extern(self, name: str, type_name: str) -> int:
        value = self._builder.add_extern(type_name, name)
        self._externs[value] = name, type_name
        return value

    def _add_equation(self, eqn: Any) -> None:
        exporter = self._exporter
        op, label = exporter.op_name(eqn.primitive), eqn.primitive.name
        jaxprs: list[Any] = []
        attributes = {"equation context": exporter.describe(eqn.ctx, jaxprs, f"{label}'s context")}
        for name, param in params_of(eqn):
            text = exporter.describe(param, jaxprs, f"parameter {name!r} of {label}")
            # Quoted, no name can be taken for the context's.
            attributes[name if name.isidentifier() else ascii(name)] = text
        regions = [exporter.region(jaxpr) for jaxpr in jaxprs]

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
            op,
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
            kind = type(effect).__name__ if package_of(type(effect)) == "jax" else None
            if kind not in _HARMLESS_EFFECTS:
                value = self._values.get(getattr(effect, "input", None))
                access = Access.READ if kind in _READING_EFFECTS else Access.WRITE
                _note(accesses, value if value in refs else None, access)
        if eqn.primitive.name in _STATEFUL_PRIMITIVES:
            accesses[None] = Access.WRITE
        # Freezing and freeing declare nothing about their ref, and any other primitive might not.
        for ref in refs:
            accesses.setdefault(ref, Access.WRITE)
        return accesses
