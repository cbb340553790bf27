"""Imports point down the layers of docs/design.md, and never round in a circle."""

import graphlib
import re

from support import ROOT

PACKAGE = ROOT / "erased"
# Lowest first. Those on one line do not import each other.
LAYERS = """
naming
errors
op_table foreign
_kernels.runtime
dtypes _kernels.loops
formulas
codegen
_kernels.move
_kernels.elementwise _kernels.index _kernels.python
_kernels.reduce
_kernels.dot _kernels.sort
layout context _kernels.fusing
checks
dims free_extents geometry
primitives
products
graph
compiler
plans
ops
executors
program
tracing
fusing
integrations
"""
LEVELS = {name: n for n, line in enumerate(LAYERS.splitlines()) for name in line.split()}
IMPORT = re.compile(r"^ *(?:from erased(\S*) c?import (\([^)]*|.*)|c?import erased(\.\S+))", re.M)


def module_of(path):
    return ".".join([*path.parent.relative_to(PACKAGE).parts, path.name.split(".")[0]])


def imports():
    """Each module, and those that it imports. A stub only describes, and the top is the façade."""
    paths = [x for x in PACKAGE.rglob("*") if x.suffix in (".py", ".pyx", ".pxd", ".pxi", ".in")]
    names = {path: module_of(path).removesuffix(".__init__") for path in paths}
    graph = {name: set() for name in names.values() if name not in ("__init__", "_kernels")}
    for path, name in names.items():
        for source, members, whole in (
            IMPORT.findall(path.read_text("utf-8")) if name in graph else ()
        ):
            source = (source or whole).lstrip(".")
            found = {f"{source}.{x}".lstrip(".") for x in re.findall(r"\w+", members)} & set(graph)
            graph[name] |= found or {source} - {"", name}
    return graph


def layer_of(module):
    (layer,) = [name for name in LEVELS if f"{module}.".startswith(f"{name}.")]
    return layer


def test_imports_point_down():
    edges = {(a, b) for a, sources in imports().items() for b in sources}
    assert ("_kernels.move.packer", "_kernels.runtime.nest") in edges and len(edges) > 500
    assert [
        (a, b)
        for a, b in edges
        if layer_of(a) != layer_of(b) and LEVELS[layer_of(a)] <= LEVELS[layer_of(b)]
    ] == []


def test_no_import_comes_round_again():
    assert "program.compiled" in graphlib.TopologicalSorter(imports()).static_order()


def test_each_package_says_what_it_is_and_the_map_has_it():
    design = (ROOT / "docs/design.md").read_text("utf-8")
    for path in PACKAGE.glob("*/**/__init__.py"):
        assert path.read_text("utf-8").startswith('"""') and f"{path.parent.name}/" in design, path
