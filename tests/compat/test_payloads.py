"""A module is packed with the files that stock Ansible packs it with."""

import subprocess

import pytest
from harness import CORES, venv
from harness.pool import EVERY_CORE

pytestmark = pytest.mark.bears_on("payloads")


@pytest.mark.parametrize("core", CORES)
def test_the_scanner_finds_the_imports_that_the_parser_finds(core):
    code = """
import ast, pathlib, ansible
from hopstack import _core
from hopstack._speedups.payloads import parsed_imports
paths = list(pathlib.Path(ansible.__path__[0]).glob("module*/**/*.py"))
for path in paths:
    source = path.read_bytes()
    found, expected = (ast.dump(ast.parse(text)) for text in (_core.imports(source), parsed_imports(source, "")))
    assert found == expected, path
print(len(paths))
"""
    assert int(subprocess.check_output([venv(core) / "bin/python", "-c", code])) > 150


PACKING = """
import io, pathlib, zipfile, ansible
from ansible.executor import module_common
from ansible.plugins.loader import init_plugin_loader
from hopstack._compat import patches
from hopstack._speedups import payloads
init_plugin_loader()
def pack(path):
    stream = io.BytesIO()
    with module_common.zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        name = path.stem
        module_common.recursive_finder(name, f"ansible.modules.{name}", path.read_bytes(), archive, *more)
    with zipfile.ZipFile(stream) as archive:
        return [(name, archive.read(name)) for name in archive.namelist()]
more = payloads.packing_arguments()
"""


@pytest.mark.parametrize("core", EVERY_CORE)
@pytest.mark.parametrize("step", [10, pytest.param(1, marks=pytest.mark.exhaustive)])
def test_builtin_modules_are_packed_with_the_same_files(core, step):
    code = f"""
paths = sorted(pathlib.Path(ansible.__path__[0]).glob("modules/[a-z]*.py"))[::{step}]
expected = list(map(pack, paths))
payloads.install(patches.Patches())
assert list(map(pack, paths)) == expected
print(len(paths))
"""
    assert int(subprocess.check_output([venv(core) / "bin/python", "-c", PACKING + code])) > 60 / step


@pytest.mark.parametrize("core", CORES)
def test_a_module_with_more_than_plain_imports_is_packed_with_the_same_files(core, tmp_path):
    (tmp_path / "matching.py").write_text("""
ANSIBLE_METADATA = {}
import ansible.module_utils.splitter
match 1:
    case 1:
        if True:
            from ansible.module_utils import service, nowhere
try:
    from ansible.module_utils import api, missing
except ImportError:
    import ansible.module_utils.json_utils
""")
    code = """
import sys
# From 2.21 on, dnf embeds a script.
paths = [pathlib.Path(sys.argv[1]), pathlib.Path(ansible.__path__[0], "modules/dnf.py")]
expected = list(map(pack, paths))
payloads.install(patches.Patches())
assert list(map(pack, paths)) == expected
"""
    subprocess.run([venv(core) / "bin/python", "-c", PACKING + code, tmp_path / "matching.py"], check=True)


@pytest.mark.parametrize("core", CORES)
def test_no_file_is_parsed_again_for_a_further_module(core):
    code = """
import sys
parsed = []
def record(event, arguments):
    if event == "compile" and isinstance(arguments[0], bytes):
        parsed.append(arguments[0])
payloads.install(patches.Patches())
sys.addaudithook(record)
paths = [pathlib.Path(ansible.__path__[0], "modules", name + ".py") for name in ("ping", "file", "setup")]
for path in paths:
    pack(path)
assert parsed
parsed.clear()
for path in paths:
    pack(path)
print([source[:80] for source in parsed])
"""
    assert subprocess.check_output([venv(core) / "bin/python", "-c", PACKING + code], text=True) == "[]\n"


@pytest.mark.parametrize("core", [core for core in CORES if core >= "2.19"])
def test_ansible_finds_the_metadata_of_a_module(core):
    code = """
payloads.install(patches.Patches())
source = b"METADATA = '{schema_version: 1, serialization_profile: modern}'"
with module_common.zipfile.ZipFile(io.BytesIO(), "w") as archive:
    print(module_common.recursive_finder("own", "ansible.modules.own", source, archive, *more).serialization_profile)
"""
    command = ["env", "_ANSIBLE_MODULE_METADATA=1", venv(core) / "bin/python", "-c", PACKING + code]
    assert subprocess.check_output(command, text=True) == "modern\n"
