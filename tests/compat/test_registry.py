"""A speed-up is on for the source that has been checked, and for no other."""

import json
import os
import subprocess

import pytest
from harness import CORES, ROOT, venv
from harness.pool import EVERY_CORE

PRELUDE = """
from ansible.plugins.loader import init_plugin_loader
from hopstack import _speedups
from hopstack._compat import patches, source
init_plugin_loader()
"""


def output(core, code, **env):
    command = [venv(core) / "bin/python", "-c", PRELUDE + code]
    return subprocess.check_output(command, text=True, env=os.environ | env, cwd=ROOT)


@pytest.mark.bears_on
@pytest.mark.parametrize("core", CORES)
def test_every_speedup_installs_and_replaces_only_what_it_declares(core):
    """Whole files' hashes are set aside, so that each function's own is tried."""
    code = """
import inspect
for checked in source.table().values():
    checked["files"].clear()
add = patches.Patches.add
def watched(self, owner, name, value):
    original = inspect.unwrap(getattr(owner, name, None))
    module, own = getattr(original, "__module__", None) or "", getattr(original, "__qualname__", None)
    if own and module.startswith(("ansible.", "jinja2.")):
        declared = _speedups.module(speedup).SPEEDUP.functions.get(module, "").split()
        undeclared.extend([] if {own, own.partition(".")[0]} & set(declared) else [(speedup, module, own)])
    add(self, owner, name, value)
patches.Patches.add, undeclared = watched, []
for speedup in _speedups.names():
    _speedups.attempt(speedup, installed := patches.Patches())
    installed.undo()
from unittest.mock import MagicMock
from hopstack._compat.workers import Strategy
from hopstack._pool import pool, reuse
from ansible.parsing.dataloader import DataLoader
from ansible.vars.manager import VariableManager
speedup, strategy = "pool", MagicMock(_loader=DataLoader(), _variable_manager=VariableManager())
assert not pool.install(patches.Patches(), Strategy(strategy, MagicMock())) and reuse.Judge()
print(undeclared, [off for off in _speedups.all_off().values() if off.is_unexpected])
"""
    assert output(core, code) == "[] []\n"


@pytest.mark.parametrize("core", EVERY_CORE)
def test_a_changed_function_turns_off_what_depends_on_it_and_a_new_layout_nothing(core, tmp_path):
    command = [venv(core) / "bin/python", ROOT / "tests/harness/altered.py", tmp_path, "each"]
    rows = json.loads(subprocess.check_output(command))
    assert len(rows) > 100
    for module, name, expected, lost in rows:
        assert sorted(lost) == expected, (module, name, lost)
        assert not name or any(f"{module}.{name}" in reason for reason in lost.values())


def test_a_speedup_that_fails_to_install_is_undone_and_takes_its_dependants_along():
    code = """
from ansible.plugins import strategy
before = strategy.WorkerProcess
def install(own):
    own.add(strategy, "WorkerProcess", None)
    raise KeyError("gone")
_speedups.attempt("pool", patches.Patches(), install)
assert strategy.WorkerProcess is before
print({name: off.reason for name, off in _speedups.all_off().items() if off.is_unexpected})
"""
    lost = {"other_hosts": "it needs pool", "pool": "it cannot be installed: KeyError('gone')"}
    assert output("2.19", code) == f"{lost}\n"


@pytest.mark.parametrize(
    ("env", "on"),
    [
        ({"HOPSTACK_DISABLE": " facts, vars_files,\n"}, {"pool", "payloads", "warm_interpreter", "warm_facts"}),
        ({"HOPSTACK_DISABLE": "warm_interpreter"}, {"pool", "payloads", "facts", "vars_files"}),
        ({"HOPSTACK_CACHES": "no"}, {"pool", "warm_interpreter", "warm_facts"}),
        ({"HOPSTACK_POOL": "False"}, {"payloads", "facts", "vars_files", "warm_interpreter", "warm_facts"}),
    ],
)
def test_settings_turn_speedups_off(env, on):
    off = output("2.19", "print(*_speedups.all_off())", **env).split()
    assert {"pool", "payloads", "facts", "vars_files", "warm_interpreter", "warm_facts"}.difference(off) == on
