"""usage: seed.py TARGET FOLDER

Writes the recorded cases of tests/cases into FOLDER, as inputs for that fuzz target.
"""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

# These follow targets/graph/read.rs.
LEAVES = {"const": 0, "extern": 1}
MAX_LIST = 15
MAX_DISTANCE = 239


def allocator(case: Any) -> bytes:
    return "\0".join(step["text"] for step in case["steps"]).encode()


def device(case: Any) -> bytes:
    inputs = case["inputs"]
    names = inputs.get("names", [text for text in inputs.values() if isinstance(text, str)])
    return "\0".join(names).encode()


def graph(case: Any) -> bytes:
    writer = GraphWriter()
    return bytes([128, 1]) + writer.graph(case["a"]) + writer.graph(case["b"])


class GraphWriter:
    """Gives each string a byte. What does not fit the format is cut, which does a seed no harm."""

    def __init__(self) -> None:
        self.symbols: dict[str, int] = {}

    def graph(self, graph: Any) -> bytes:
        nodes = graph["nodes"][:255]
        written = listed(map(self.text, graph["inputs"])) + bytes([len(nodes)])
        defined = len(graph["inputs"])
        for node in nodes:
            written += self.node(node, defined)
            defined += len(node["results"])
        return written + values(graph["outputs"], defined)

    def node(self, node: Any, defined: int) -> bytes:
        if node["op"] in LEAVES:
            texts = *node["attrs"].values(), *node["results"]
            return bytes([LEAVES[node["op"]]]) + b"".join(map(self.text, texts))
        return (
            self.text(node["op"])
            + listed(self.text(name) + self.text(value) for name, value in node["attrs"].items())
            + values(node["operands"], defined)
            + listed(map(self.text, node["results"]))
            + listed(map(self.graph, node["regions"]))
            + listed(effect(each, node["operands"], defined) for each in node["effects"])
        )

    def text(self, text: str) -> bytes:
        return bytes([min(self.symbols.setdefault(text, len(LEAVES) + len(self.symbols)), 255)])


def listed(items: Iterable[bytes]) -> bytes:
    kept = list(items)[:MAX_LIST]
    return bytes([len(kept)]) + b"".join(kept)


def values(numbers: list[int], defined: int) -> bytes:
    return listed(bytes([min(abs(defined - 1 - number), MAX_DISTANCE)]) for number in numbers)


def effect(effect: Any, operands: list[int], defined: int) -> bytes:
    if effect["on"] is None:
        target, position = 0, 0
    elif effect["on"] in operands:
        target, position = 2, operands.index(effect["on"])
    else:
        target, position = 1, effect["on"] - defined
    return bytes([min(position, MAX_LIST) << 3 | target << 1 | (effect["kind"] == "write")])


def main(target: str, folder: Path) -> None:
    encode = {"allocator": allocator, "device": device, "graph": graph}[target]
    cases = Path(__file__).parent.parent / "tests" / "cases" / f"{target}.jsonl"
    folder.mkdir(parents=True, exist_ok=True)
    for number, line in enumerate(cases.read_bytes().splitlines()):
        (folder / f"case-{number}").write_bytes(encode(json.loads(line)))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
