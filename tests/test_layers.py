"""Imports point one way, as docs/architecture.md draws them."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src" / "bitgrove"
# Each may import those before it. The private modules that are not named here come first.
ORDER = [
    *("info", "distance", "metrics", "feature_selection", "tree", "ensemble", "cluster"),
    *("mixture", "export", "_files", "plot", "dask", "__init__"),
]


def imports_between_parts():
    found = defaultdict(set)
    for path in SOURCE.rglob("*.py"):
        part = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                names = [(prefix + alias.name).split(".") for alias in node.names]
                found[part] |= {name[1] for name in names if name[0] == "bitgrove" and name[1:]}
        found[part].discard(part)
    return found


def test_no_part_imports_a_later_one():
    place = defaultdict(int, {part: number for number, part in enumerate(ORDER, 1)})
    imports = imports_between_parts()
    assert "tree" in imports["ensemble"]
    assert not [(a, b) for a, others in imports.items() for b in others if place[b] > place[a]]


def test_shared_modules_form_no_cycle():
    order = list(TopologicalSorter(imports_between_parts()).static_order())
    assert order.index("_core") < order.index("_threads") < order.index("_input")
