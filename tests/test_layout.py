"""The direction of imports, as docs/development.md gives it."""

import ast
import re
from graphlib import TopologicalSorter

from helpers import KINDS, ROOT

LAYERS = re.findall(r"(?m)^\| `(\w+)(?:/|\.py)`", (ROOT / "docs" / "development.md").read_text().split("\n## ")[1])
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(path.read_text())
    for path in (ROOT / "nbspam").rglob("*.py")
}


def imported(node):
    """Our modules that this code imports, inside functions and under TYPE_CHECKING too."""
    if isinstance(node, ast.Import):
        return {alias.name for alias in node.names} & SOURCES.keys()
    if isinstance(node, ast.ImportFrom):
        names = {f"{node.module}.{alias.name}" for alias in node.names}
        return {name if name in SOURCES else node.module for name in names} & SOURCES.keys()
    return set().union(*map(imported, ast.iter_child_nodes(node)))


def test_imports_point_up_the_table():
    def layer(module):
        return LAYERS.index(module.split(".")[1])

    assert {module.split(".")[1] for module in SOURCES if module != "nbspam"} == set(LAYERS)
    wrong = [
        (module, other)
        for module, tree in SOURCES.items()
        for other in imported(tree)
        if "nbspam" not in (module, other) and layer(other) > layer(module)
    ]
    assert wrong == []


def test_no_imports_form_a_circle():
    graph = {module: imported(tree) for module, tree in SOURCES.items()}
    assert set(TopologicalSorter(graph).static_order()) == set(SOURCES)


def test_only_the_kinds_know_their_names():
    knowing = {
        module
        for module, tree in SOURCES.items()
        if any(isinstance(node, ast.Constant) and node.value in KINDS for node in ast.walk(tree))
    }
    assert knowing == {"nbspam.settings", "nbspam.kinds.kind"}
