"""What the controller keeps of Ansible's searches is given up where Ansible's own answer would change."""

import re

import pytest
from harness.pool import EVERY_CORE, local, write

ALWAYS_BOTH_MODES = True
pytestmark = pytest.mark.parametrize("core", EVERY_CORE)
HEAD = "- hosts: h1\n  gather_facts: false\n  vars: {a: [1, 2], b: [2, 3]}\n  tasks:\n"


@pytest.fixture
def messages(play, tmp_path, core, mode):
    """Those of a playbook, which are the same under stock Ansible. It begins with a module, as transport mode does."""

    def run(files, *tasks):
        seen = []
        for engine in ("stock", mode):
            text = HEAD + "".join(f"  - {task}\n" for task in ("ping:", *tasks))
            playbook = write(tmp_path / engine, {**files, "play.yml": text})
            output = play(playbook, mode=engine, inventory=local(engine), core=core, expect=None).output
            seen.append(re.findall(r'"msg": "(seen .*)"', output))
        assert seen[0] == seen[1]
        return seen[0]

    return run


@pytest.mark.bears_on("builtin_plugins")
def test_a_broken_filter_cuts_the_list_of_filters_short(messages):
    plugin = "class FilterModule:\n    def filters(self):\n        %s {'own': len}\n"
    files = {"filter_plugins/a.py": plugin % "return", "filter_plugins/b.py": plugin % ""}
    show = "debug: {msg: 'seen {{ a | union(b) | sort }} {{ a | intersect(b) }} {{ a | difference(b) }}'}"
    seen = messages(files, f"{{name: '{{{{ a | to_json }}}}', {show}, ignore_errors: true}}", show)
    assert seen[-1] == "seen [1, 2, 3] [2] [1]"


@pytest.mark.bears_on("group_vars", "pool")
def test_a_removed_directory_is_missed_at_the_next_new_group(messages):
    show = "debug: {msg: 'seen {{ x | default(0) }}'}"
    remove = "file: {path: '{{ playbook_dir }}/group_vars', state: absent}"
    seen = messages({"group_vars/all.yml": "x: 1"}, show, remove, "group_by: {key: fresh}", show, show)
    assert (seen[0], seen[-1]) == ("seen 1", "seen 0")
