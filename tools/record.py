"""Record the source of the installed ansible-core and Jinja as checked, if the tests pass that bear on its changes.

`make record CORE=RELEASE` runs this. The arguments are the command for pytest.
"""

import ast
import difflib
import functools
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from collections import defaultdict
from pathlib import Path

from hopstack import _speedups
from hopstack._compat import source

# By module and function, the speed-ups that declare it.
Declared = dict[str, dict[str, list[str]]]
Table = dict[str, source.Checked]


def declared() -> Declared:
    found: Declared = defaultdict(lambda: defaultdict(list))
    for speedup in _speedups.names():
        for module, names in _speedups.module(speedup).SPEEDUP.functions.items():
            for name in names.split():
                found[module][name].append(speedup)
    return found


def updated(table: Table, functions: Declared) -> tuple[Table, list[tuple[str, str]]]:
    """The table with this release, and the functions whose source is new to it."""
    new: Table = {}
    changed = []
    for module, names in functions.items():
        text, release = source.read(module), source.release_of(module)
        old = table.get(module, {"files": [], "functions": {}})
        histories = {name: dict(old["functions"].get(name, {})) for name in names}
        for name, history in histories.items():
            found = source.function_hash(text, name)
            if found != history.get(source.as_of(history, release) or ""):
                changed += [(module, name)] * (found == source.ABSENT or found not in history.values())
                history[release] = found
        # A file's hash covers the names too, so the others are of no more use once those have changed.
        files = set(old["files"] if histories.keys() == old["functions"].keys() else ())
        files.update([source.file_hash(text, names)] if text else ())
        new[module] = {"files": sorted(files), "functions": histories}
    return new, changed


@functools.cache
def _wheel(requirement: str) -> zipfile.ZipFile:
    with tempfile.TemporaryDirectory() as directory:
        download = ["download", "-q", "--no-deps", "--ignore-requires-python", "-d", directory, requirement]
        subprocess.run([sys.executable, "-m", "pip", *download], check=True)
        return zipfile.ZipFile(next(Path(directory).glob("*.whl")))


def _lines(text: bytes, name: str) -> list[str]:
    return "\n".join(map(ast.unparse, source.definitions(text).get(name, ()))).splitlines()


def difference(table: Table, module: str, name: str) -> str:
    """From the latest release in which the function changed before."""
    release = source.release_of(module)
    history = table[module]["functions"].get(name, {}) if module in table else {}
    earlier = source.as_of(history, release)
    old = b""
    if earlier and history[earlier] != source.ABSENT:
        wheel = _wheel(f"{'ansible-core' if module.startswith('ansible.') else 'jinja2'}=={earlier}")
        path = module.replace(".", "/")
        old = wheel.read(f"{path}.py" if f"{path}.py" in wheel.namelist() else f"{path}/__init__.py")
    lines = _lines(old, name), _lines(source.read(module), name)
    return "\n".join(difflib.unified_diff(*lines, earlier or "nothing", release, lineterm=""))


def main(pytest: list[str]) -> int:
    before, functions = source.TABLE.read_bytes(), declared()
    table, changed = updated(json.loads(before), functions)
    for module, name in changed:
        print(f"\n{module}.{name}, for {', '.join(functions[module][name])}:")
        print(difference(json.loads(before), module, name), flush=True)
    affected = sorted({speedup for module, name in changed for speedup in functions[module][name]})
    has_passed = False
    try:
        # The tests need the speed-ups on.
        source.TABLE.write_text(json.dumps(table, indent=1, sort_keys=True) + "\n")
        command = [*pytest, f"--speedups={','.join(affected)}"]
        environment = {**os.environ, "HOPSTACK_TEST_VENV": sys.prefix}
        has_passed = not subprocess.run(command, env=environment, check=False).returncode
    finally:
        if not has_passed:
            source.TABLE.write_bytes(before)
    print(f"{len(changed)} functions changed.", "Recorded." if has_passed else "The tests failed: nothing is recorded.")
    return not has_passed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
