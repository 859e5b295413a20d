"""The copy of a parsed file is the one that Ansible would make."""

import subprocess

import pytest
from harness import CORES, venv

TEXT = """
anchor: &shared {list: [1, 2.5, true, null, "{{ text }}", !unsafe "{{ not }}"], 3: 2020-01-01}
again: *shared
merged: {<<: *shared, set: !!set {a, b}, pairs: !!omap [a: *shared], bytes: !!binary YQ==}
"""
CODE = """
import sys
from ansible.module_utils._internal._datatag import AnsibleTagHelper
from ansible.parsing.dataloader import DataLoader
from hopstack._compat.patches import Patches
from hopstack._speedups import parsed_files

def shape(value, seen):
    own = type(value), AnsibleTagHelper.tags(value)
    if not isinstance(value, (dict, list, set, tuple)):
        return own, value
    parts = [part for pair in value.items() for part in pair] if isinstance(value, dict) else value
    parts = sorted(parts) if isinstance(value, set) else parts
    return own, seen.setdefault(id(value), len(seen)), [shape(part, seen) for part in parts]

loader = DataLoader()
load = lambda **options: loader.load_from_file(sys.argv[1], trusted_as_template=True, **options)
expected, cached, ours = shape(load(), {}), {}, {}
parsed_files.install(Patches())
original, copy = load(unsafe=True), load()
assert shape(copy, ours) == expected == shape(original, cached)
assert not cached.keys() & ours.keys()
assert copy["anchor"]["list"][4] is original["anchor"]["list"][4]
"""


@pytest.mark.bears_on("parsed_files")
@pytest.mark.parametrize("core", [core for core in CORES if core >= "2.19"])
def test_types_tags_and_anchors_are_kept_and_nothing_that_can_change_is_shared(core, tmp_path):
    (tmp_path / "file.yml").write_text(TEXT)
    subprocess.run([venv(core) / "bin/python", "-c", CODE, tmp_path / "file.yml"], check=True)
