"""The bytes of `keel_graph_export`, read as plain data. The manual's graph page has the format."""

import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeVar

from keel._native import ffi, lib, output_of

_T = TypeVar("_T")
_NUMBER = struct.Struct("<I")

# A node's position or `Body.ENTRY`, and which of its results or of the inputs.
Edge = tuple[int, int]


class Label(NamedTuple):
    """What nodes that do the same thing share."""

    op: str
    attributes: dict[str, bytes]
    results: list[str]
    operand_count: int
    region_count: int
    # Whether it writes, and its resource's positions in the operands followed by the results.
    effects: list[tuple[bool, list[int]]]


class Node(NamedTuple):
    label: Label
    operands: list[Edge]
    # Positions in the export.
    regions: list[int]


@dataclass
class Body:
    """One graph or region."""

    ENTRY: ClassVar[int] = 2**32 - 1

    inputs: list[str]
    nodes: list[Node]
    outputs: list[Edge]


def export(graph: Any) -> bytes:
    """All of a `keel_graph *`."""
    size = output_of("size_t", lib.keel_graph_export, graph, ffi.NULL, 0)
    data = bytearray(size)
    output_of("size_t", lib.keel_graph_export, graph, ffi.from_buffer("uint8_t[]", data), size)
    return bytes(data)


def read_export(data: bytes) -> Iterator[Body]:
    """Each region after its own regions, and last the graph."""
    reader = _Reader(data)
    for _ in range(reader.number()):
        yield reader.body()
    if reader.at != len(data):
        raise ValueError("bytes follow the graph")


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self.at = 0

    def body(self) -> Body:
        inputs = self._list(self._text)
        labels = self._list(self._label)
        return Body(inputs, self._list(lambda: self._node(labels)), self._list(self._edge))

    def number(self) -> int:
        number: int = _NUMBER.unpack(self._take(_NUMBER.size))[0]
        return number

    def _label(self) -> Label:
        return Label(
            op=self._text(),
            attributes=dict(self._list(lambda: (self._text(), self._string()))),
            results=self._list(self._text),
            operand_count=self.number(),
            region_count=self.number(),
            effects=self._list(lambda: (bool(self.number()), self._list(self.number))),
        )

    def _node(self, labels: list[Label]) -> Node:
        label = labels[self.number()]
        # The edges of effects come last, and a builder works those out again.
        operands = self._list(self._edge)[: label.operand_count]
        return Node(label, operands, self._list(self.number))

    def _edge(self) -> Edge:
        return self.number(), self.number()

    def _text(self) -> str:
        return self._string().decode()

    def _string(self) -> bytes:
        return self._take(self.number())

    def _list(self, item: Callable[[], _T]) -> list[_T]:
        return [item() for _ in range(self.number())]

    def _take(self, size: int) -> bytes:
        start, self.at = self.at, self.at + size
        if self.at > len(self._data):
            raise ValueError("the graph is cut short")
        return self._data[start : self.at]
