"""Only `_compat/`, `_speedups/` and the agent use the private names of ansible-core."""

import ast

import pytest
from harness import ROOT

FILES = [
    path for path in (ROOT / "python").rglob("*.py") if not {"_compat", "_speedups", "_agent"}.intersection(path.parts)
]
# These are Python's own.
OTHERS = {"_exit", "_data", "_fix_co_filename"}


def private_names(text):
    """Those that the file uses and does not define."""
    used, defined = set(), set()
    for node in ast.walk(ast.parse(text)):
        match node:
            case ast.Attribute(ast.Name("self"), name, ast.Store()) | ast.FunctionDef(name):
                defined.add(name)
            case ast.Attribute(_, name) | ast.Call(_, [_, ast.Constant(str(name)), *_]):
                used.add(name)
            case ast.ImportFrom(str(module), names) if module.startswith("ansible"):
                used.update(module.split("."), (alias.name for alias in names))
    return {name for name in used - defined - OTHERS if name[:1] == "_" and name[1:2].isalpha()}


def test_the_search_finds_each_way_to_use_one():
    text = "from ansible._internal import a\nb._one, getattr(b, '_two'), self._own, self._inherited\nself._own = 1"
    assert private_names(text) == {"_internal", "_one", "_two", "_inherited"}


@pytest.mark.parametrize("path", FILES, ids=lambda path: str(path.relative_to(ROOT / "python")))
def test_a_file_uses_none(path):
    assert not private_names(path.read_text())
    assert "_compat.version import VERSION" not in path.read_text()
