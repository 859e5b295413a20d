"""A copy of ansible-core and Jinja in which a test changes functions. Run it with the Python of their venv.

altered.py DIRECTORY each      print which speed-ups are off after a change to each declared function in turn
altered.py DIRECTORY groups    print the declared functions, by the speed-ups that declare them
altered.py DIRECTORY NAME...   make the copy with these functions changed, as `module:name`
"""

import ast
import importlib.util
import json
import shutil
import sys
from pathlib import Path


def altered(text, name):
    """The function does the same by other code. With no name, the file has no comment and another layout.

    A function's file keeps its layout, since a newer Python's would not parse on the lab's targets.
    """
    from hopstack._compat import source

    if not name:
        return ast.unparse(ast.parse(text))
    lines = text.decode().split("\n")
    for node in reversed(source.definitions(text)[name]):
        addition = " if True else None"
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            before = lines[node.body[0].lineno - 1][: node.body[0].col_offset]
            addition = f"\n{before}pass" if before.isspace() else "; pass"
        lines[node.end_lineno - 1] = lines[node.end_lineno - 1][: node.end_col_offset] + addition
    return "\n".join(lines)


def present():
    from hopstack._compat import source

    from tools.record import declared

    for module, names in declared().items():
        for name, speedups in names.items():
            if name in source.definitions(source.read(module)):
                yield module, name, speedups


def lost_with(module, name):
    from hopstack import _speedups
    from hopstack._compat import source

    path = source.path_of(module)
    text = path.read_bytes()
    path.write_text(altered(text, name))
    source._checked_in.cache_clear()
    _speedups._judge.cache_clear()
    lost = {speedup: off.reason for speedup, off in _speedups.all_off().items() if off.is_unexpected}
    path.write_bytes(text)
    return lost


def main(directory, *names):
    for package in ("ansible", "jinja2"):
        original = Path(importlib.util.find_spec(package).origin).parent
        shutil.copytree(original, Path(directory, package), dirs_exist_ok=True)
    sys.path[:1] = [directory, str(Path(__file__).parents[2])]
    from hopstack import _speedups
    from hopstack._compat import source

    usable = {name: _speedups.module(name).SPEEDUP for name in _speedups.names() if not _speedups.why_off(name)}
    functions = []
    for module, name, speedups in present():
        lost = usable.keys() & speedups
        while more := {other for other, speedup in usable.items() if speedup.needs in lost} - lost:
            lost |= more
        expected = sorted(lost)
        functions += [(module, name, expected)] * bool(expected)
    if names == ("each",):
        rows = [(module, None, []) for module in {module for module, _, _ in functions}] + functions
        print(json.dumps([(module, name, expected, lost_with(module, name)) for module, name, expected in rows]))
    elif names == ("groups",):
        groups = {}
        for module, name, expected in functions:
            groups.setdefault(", ".join(expected), []).append(f"{module}:{name}")
        print(json.dumps(groups))
    else:
        for module, name in (word.split(":") for word in names):
            source.path_of(module).write_text(altered(source.read(module), name))


if __name__ == "__main__":
    main(*sys.argv[1:])
