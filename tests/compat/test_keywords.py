"""The shorter ways through keywords give what Ansible's own do."""

import subprocess

import pytest
from harness import CORES, venv

pytestmark = pytest.mark.bears_on("keywords")


@pytest.mark.parametrize("core", [core for core in CORES if core != "2.18"])
def test_a_copy_of_a_play_context_is_whole_and_needs_no_constructor(core):
    code = """
from ansible import context
from ansible.playbook.play_context import PlayContext
from hopstack._compat import patches
from hopstack._speedups import keywords
context.CLIARGS = context.CLIArgs({"timeout": 7, "verbosity": 2, "private_key_file": "key"})
original = PlayContext(passwords={"conn_pass": "secret"})
original.timeout, original.success_key, original.vars = 9, "used", {"own": 1}
expected = vars(original.copy())
keywords.install(patches.Patches())
PlayContext.__init__ = None
original.copy().success_key = "used again"
copy = original.copy()
assert vars(copy) == expected and copy.vars is not original.vars
print(copy.timeout, copy.password, copy._internal_verbosity)
"""
    assert subprocess.check_output([venv(core) / "bin/python", "-c", code], text=True) == "9 secret 2\n"
