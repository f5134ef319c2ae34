"""Checks on the project's own source that neither ruff, mypy nor import-linter makes."""

import symtable
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import pytest

ROOT = Path(__file__).parent.parent


def shadowed(source):
    """Local names that hide an import of their module.

    In `if m := [m.f(x) for x in xs]`, the comprehension sees the unbound local. Ruff's F823 does not look into nested
    scopes, and mypy types a variable that its own value uses as Any.
    """
    module = symtable.symtable(source, "", "exec")
    outer = {each.get_name() for each in module.get_symbols() if each.is_imported()}
    pending, found = module.get_children(), set()
    while pending:
        scope = pending.pop()
        pending += scope.get_children()
        if scope.get_type() == "function":
            bound = (each for each in scope.get_symbols() if each.is_local() and each.is_assigned())
            found |= {f"{scope.get_name()}: {each.get_name()}" for each in bound if each.get_name() in outer}
    return found


def test_a_shadowed_import_is_seen():
    assert shadowed("import os\ndef f(xs):\n    if os := [os.getcwd() for x in xs]: pass") == {"f: os"}


@pytest.mark.parametrize("folder", ["analysis", "server", "benchmarks", "scripts"])
def test_no_local_hides_an_import_of_its_module(folder):
    found = {path.relative_to(ROOT).as_posix(): shadowed(path.read_text()) for path in (ROOT / folder).rglob("*.py")}
    assert found and {path: names for path, names in found.items() if names} == {}


def test_no_module_imports_a_package_that_imports_it():
    """The contract against cycles compares only siblings, and so misses those through an `__init__`."""
    graph = grimp.build_graph("lanewise", "lanewise_server", cache_dir=None)
    assert len(graph.modules) > 100
    TopologicalSorter({module: graph.find_modules_directly_imported_by(module) for module in graph.modules}).prepare()
