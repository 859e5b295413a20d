"""Tells whether a function of ansible-core or Jinja has source that the tests have passed on.

`checked.json` has, for each function, its hash in each release in which that changed. `make record` writes it.
"""

from __future__ import annotations

import ast
import functools
import hashlib
import importlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypedDict

TABLE = Path(__file__).with_name("checked.json")
ABSENT = "absent"
# By module, and separated by spaces: functions, classes, `Class.method` and constants.
Functions = Mapping[str, str]
_WITHOUT_EFFECT = ("annotation", "returns", "type_comment", "kind")


class Checked(TypedDict):
    # Of whole files in which every function below is checked. Such a file need not be parsed.
    files: list[str]
    functions: dict[str, dict[str, str]]


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


def _shape(node: object) -> object:
    """The syntax tree without positions, docstrings and annotations, in a form that all Pythons agree on."""
    if isinstance(node, list):
        return [_shape(part) for part in node if not (type(part) is ast.Expr and type(part.value) is ast.Constant)]
    if isinstance(node, ast.AST):
        fields = [field for field in ast.iter_fields(node) if field[1] not in (None, [])]
        return type(node).__name__, {name: _shape(value) for name, value in fields if name not in _WITHOUT_EFFECT}
    return node


def _definitions(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, ast.AST]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.ClassDef):
            yield prefix + child.name, child
            if isinstance(child, ast.ClassDef):
                yield from _definitions(child, f"{prefix}{child.name}.")
        elif isinstance(child, ast.Assign | ast.AnnAssign):
            yield prefix + ast.unparse(child.targets[0] if isinstance(child, ast.Assign) else child.target), child
        else:
            yield from _definitions(child, prefix)


@functools.lru_cache(maxsize=1)
def definitions(text: bytes) -> dict[str, list[ast.AST]]:
    """A name may have several, as a property has."""
    found: dict[str, list[ast.AST]] = {}
    for name, node in _definitions(ast.parse(text)):
        found.setdefault(name, []).append(node)
    return found


def function_hash(text: bytes, name: str) -> str:
    nodes = definitions(text).get(name)
    return _hash(ascii(_shape(nodes)).encode()) if nodes else ABSENT


def file_hash(text: bytes, names: Iterable[str]) -> str:
    return _hash(text + " ".join(sorted(names)).encode())


def path_of(module: str) -> Path:
    package, *parts = module.split(".")
    path = Path(importlib.import_module(package).__path__[0], *parts)
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


def read(module: str) -> bytes:
    path = path_of(module)
    return path.read_bytes() if path.exists() else b""


def release_of(module: str) -> str:
    return str(importlib.import_module("ansible.release" if module.startswith("ansible.") else "jinja2").__version__)


def in_order(release: str) -> list[tuple[str, int]]:
    """`z` stands for the final release, which follows `a1`, `b1` and `rc1`."""
    return [(stage, int(number)) for stage, number in re.findall(r"([a-z]*)(\d+)", f"{release}z0")]


def as_of(history: dict[str, str], release: str) -> str | None:
    """The latest release of `history` that is not after this one."""
    return max((known for known in history if in_order(known) <= in_order(release)), key=in_order, default=None)


@functools.cache
def table() -> dict[str, Checked]:
    checked: dict[str, Checked] = json.loads(TABLE.read_bytes())
    return checked


def unchecked_in(module: str, text: bytes) -> set[str]:
    """Those of the module's recorded functions that differ. One may be absent only where it is known to be."""
    files, functions = table()[module]["files"], table()[module]["functions"]
    if text and file_hash(text, functions) in files:
        return set()

    def is_checked(found: str, history: dict[str, str]) -> bool:
        if found == ABSENT:
            return history.get(as_of(history, release_of(module)) or "") == ABSENT
        return found in history.values()

    return {name for name, history in functions.items() if not is_checked(function_hash(text, name), history)}


@functools.cache
def _checked_in(module: str) -> set[str]:
    return table()[module]["functions"].keys() - unchecked_in(module, read(module)) if module in table() else set()


def unchecked(functions: Functions) -> list[str]:
    return [f"{at}.{name}" for at, names in functions.items() for name in names.split() if name not in _checked_in(at)]
