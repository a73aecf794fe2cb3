"""Dataflow graphs that compare equal whatever order their nodes were added in."""

import enum
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from keel._graph_export import Body, export, read_export
from keel._native import Handle, c_text, check, ffi, lib, output_of, take_text
from keel._pickling import Record, Stored, deep_copy_attributes, refusing, second_reference

__all__ = ["Access", "Builder", "Effect", "Graph"]


class Access(enum.IntEnum):
    """What an effect does. Two on one resource keep their order if either is a write."""

    READ = lib.KEEL_GRAPH_READ
    WRITE = lib.KEEL_GRAPH_WRITE


@dataclass(frozen=True)
class Effect(Record):
    """A node's use of a resource: an operand or a result by position, or else the global one."""

    access: Access
    operand: int | None = None
    result: int | None = None

    def __post_init__(self) -> None:
        if self.operand is not None and self.result is not None:
            raise ValueError("an effect is on an operand or on a result, not both")

    def _fields(self) -> tuple[int, int, int]:
        if self.operand is not None:
            return self.access, lib.KEEL_GRAPH_ON_OPERAND, self.operand
        if self.result is not None:
            return self.access, lib.KEEL_GRAPH_ON_RESULT, self.result
        return self.access, lib.KEEL_GRAPH_ON_GLOBAL, 0


class Graph(Handle, Stored):
    """An immutable graph, made by `Builder.finish`. `==` is exact, and it can be a dict's key."""

    _not_pickled = ("_owned",)
    __copy__ = second_reference

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Graph):
            return NotImplemented
        return bool(output_of("bool", lib.keel_graph_equal, self._pointer, other._pointer))

    def __hash__(self) -> int:
        return hash(self.fingerprint())

    def fingerprint(self) -> bytes:
        """16 bytes that equal graphs share, on every machine and in every release."""
        digest = ffi.new("uint8_t[]", lib.KEEL_GRAPH_FINGERPRINT_BYTES)
        check(lib.keel_graph_fingerprint(self._pointer, digest))
        return bytes(digest)

    def explain(self, other: Self) -> str | None:
        """Where this graph, called a, and `other`, called b, part; None if they are equal."""
        text = output_of("char *", lib.keel_graph_explain, self._pointer, other._pointer)
        return take_text(text) if text else None

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        copied = object.__new__(type(self))
        copied._owned = self._owned  # It never changes, and lives until both are closed.
        deep_copy_attributes(self, copied, memo)
        return copied

    def _to_pickle(self) -> dict[str, Any]:
        if self._owned is None:
            return {"data": None, "fingerprint": None}
        return {"data": export(self._pointer), "fingerprint": Graph.fingerprint(self)}

    def _from_pickle(self, data: bytes | None, fingerprint: bytes | None) -> None:
        if data is None and fingerprint is None:
            self._owned = None
            return
        if not isinstance(data, bytes):
            raise TypeError("the graph is not bytes")
        graphs: list[Graph] = []
        for body in read_export(data):
            graphs.append(_build(body, graphs))
        # As the key of a cache, a graph that is slightly wrong is worse than none.
        if graphs[-1].fingerprint() != fingerprint:
            raise ValueError("the graph does not match its fingerprint")
        self._owned = graphs[-1]._owned


class Builder(Handle):
    """Builds a graph in program order. Values are ints, and a call that raises changes nothing."""

    __getstate__ = refusing("it is a graph in the making. Send the Graph that finish() returns")
    __copy__ = second_reference

    def __init__(self) -> None:
        pointer = output_of("keel_graph_builder *", lib.keel_graph_builder_new)
        super().__init__(pointer, lib.keel_graph_builder_free)
        self._lock = threading.Lock()

    def add_input(self, type: str) -> int:
        """Adds the graph's next input."""
        return self._add(lib.keel_graph_builder_add_input, c_text(type, "the type"))

    def add_constant(self, type: str, data: Any) -> int:
        """Adds a constant, which compares by its type and the bits of `data`, a C-order buffer."""
        with ffi.from_buffer(data) as bits:
            add = lib.keel_graph_builder_add_constant
            return self._add(add, c_text(type, "the type"), bits, len(bits))

    def add_extern(self, type: str, id: str) -> int:
        """Adds a ref that lives outside the graph. Equal ids mean the same object."""
        add = lib.keel_graph_builder_add_extern
        return self._add(add, c_text(type, "the type"), c_text(id, "the id"))

    def add_node(
        self,
        op: str,
        operands: Iterable[int] = (),
        results: Iterable[str] = (),
        *,
        attributes: Mapping[str, str | bytes] | None = None,
        regions: Iterable[Graph] = (),
        effects: Iterable[Effect] = (),
    ) -> range:
        """Adds a node whose results have the types in `results`, and returns those values."""
        if isinstance(results, str):
            raise TypeError(f"results is a list of types; write [{results!r}]")
        # A C struct does not keep alive what it points to.
        alive: list[Any] = []

        def keep(pointer: Any) -> Any:
            alive.append(pointer)
            return pointer

        def text(value: str, what: str) -> Any:
            return keep(ffi.new("char[]", c_text(value, what)))

        def attribute(name: str, value: str | bytes) -> tuple[Any, Any, int]:
            bits = keep(ffi.from_buffer(value.encode() if isinstance(value, str) else value))
            return text(name, "an attribute's name"), bits, len(bits)

        def array(ctype: str, items: list[Any]) -> tuple[Any, int]:
            return keep(ffi.new(ctype, items)) if items else ffi.NULL, len(items)

        node = ffi.new("keel_graph_node *")
        node.size = ffi.sizeof("keel_graph_node")
        node.op = text(op, "the op")
        node.attributes, node.attribute_count = array(
            "keel_graph_attribute[]", [attribute(*item) for item in (attributes or {}).items()]
        )
        node.operands, node.operand_count = array("keel_graph_value[]", list(operands))
        node.results, node.result_count = array(
            "char *[]", [text(result, "a result's type") for result in results]
        )
        node.regions, node.region_count = array(
            "keel_graph *[]", [keep(region._pointer) for region in regions]
        )
        node.effects, node.effect_count = array(
            "keel_graph_effect[]", [effect._fields() for effect in effects]
        )
        first = self._add(lib.keel_graph_builder_add_node, node)
        return range(first, first + node.result_count)

    def finish(self, outputs: Iterable[int]) -> Graph:
        """Gives the graph with these outputs, and leaves the builder empty."""
        values = list(outputs)
        finish = lib.keel_graph_builder_finish
        with self._lock:
            graph = output_of("keel_graph *", finish, self._pointer, values, len(values))
        return Graph(graph, lib.keel_graph_free)

    def _add(self, function: Any, *inputs: object) -> int:
        with self._lock:
            return int(output_of("keel_graph_value", function, self._pointer, *inputs))


def _build(body: Body, earlier: list[Graph]) -> Graph:
    """One graph of an export, whose regions are among `earlier`."""
    builder = Builder()
    values = {Body.ENTRY: [builder.add_input(type) for type in body.inputs]}
    for position, (label, operands, regions) in enumerate(body.nodes):
        results = builder.add_node(
            label.op,
            [values[node][port] for node, port in operands],
            label.results,
            attributes=label.attributes,
            regions=[earlier[region] for region in regions],
            effects=[_effect(*effect, label.operand_count) for effect in label.effects],
        )
        values[position] = list(results)
    return builder.finish(values[node][port] for node, port in body.outputs)


def _effect(writes: bool, place: list[int], operand_count: int) -> Effect:
    access = Access.WRITE if writes else Access.READ
    if not place:
        return Effect(access)
    if place[0] < operand_count:
        return Effect(access, operand=place[0])
    return Effect(access, result=place[0] - operand_count)
