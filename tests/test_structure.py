"""The shape of the source, where the layer check does not look."""

import ast
from collections import Counter
from graphlib import TopologicalSorter

from parts import ROOT

SOURCE = ROOT / "src"
TREES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): ast.parse(path.read_text())
    for path in SOURCE.glob("surefoot/**/*.py")
}


def imports(tree):
    """Also those inside functions, and those made only for types."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            whole = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in TREES else node.module for name in whole)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_no_files_import_each_other_in_a_circle():
    graph = {name: (set(imports(tree)) & TREES.keys()) - {name} for name, tree in TREES.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(TREES)


def test_few_class_names_are_defined_twice():
    names = Counter(node.name for tree in TREES.values() for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    repeated = sorted(name for name, times in names.items() if times > 1)
    assert len(repeated) <= 20, repeated
