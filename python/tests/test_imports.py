"""The package's modules import each other in one direction only."""

import ast
import graphlib
from pathlib import Path

import keel

FILES = {path.stem: path for path in Path(keel.__file__).parent.glob("*.py")}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module == "keel":
            yield from (it.name if it.name in FILES else "__init__" for it in node.names)
        elif isinstance(node, ast.ImportFrom | ast.Import):
            names = [node.module] if hasattr(node, "module") else [it.name for it in node.names]
            for package, _, module in (name.partition(".") for name in names):
                if package == "keel":
                    yield module or "__init__"


def test_no_modules_import_each_other_in_a_circle():
    imports = {name: set(imported_by(path)) for name, path in FILES.items()}
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("_native") < order.index("parallel") < order.index("__init__")
