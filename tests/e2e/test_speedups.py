"""A run goes on without any of its speed-ups, and says which are off."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import hopstack
import pytest
from harness import NEWEST, ROOT, venv
from harness.faults import changed
from harness.pool import EVERY_CORE
from harness.scenes import tasks

PLAYBOOK = """
    - hosts: infra1,infra1-svc1
      gather_subset: ["!all", "!min", platform]
      vars: {text: "{{ ansible_facts.hostname }} of {{ hostvars.infra1.ansible_facts.hostname }}"}
      tasks:
        - {copy: {content: "{{ text }}", dest: /srv/speedups, mode: "600"}, loop: [1, 2, 3], register: copies}
        - {shell: cat /srv/speedups; rm /srv/speedups, register: read}
        - assert:
            that:
              - read.stdout == inventory_hostname ~ ' of infra1'
              - copies.results | map(attribute='changed') | list == [true, false, false]
"""
PROFILE = {"ANSIBLE_CALLBACKS_ENABLED": "hopstack.core.profile"}
SLOW = "warm_interpreter is off"


def warned_of(result):
    return re.findall(r"hopstack runs without these speed-ups: (.*?)\. ", " ".join(result.output.split()))


def altered(core, directory, *words):
    return subprocess.check_output([venv(core) / "bin/python", ROOT / "tests/harness/altered.py", directory, *words])


@pytest.mark.parametrize("core", EVERY_CORE)
def test_a_playbook_passes_whichever_declared_function_has_changed(play, tmp_path, core):
    groups = json.loads(altered(core, tmp_path, "groups"))
    assert len(groups) > 10
    for lost, functions in groups.items():
        altered(core, tmp_path, *functions)
        result = play(PLAYBOOK, core=core, env=PROFILE | {"PYTHONPATH": tmp_path}, fallbacks=SLOW)
        assert warned_of(result) == [lost]
        assert set(re.findall(r"^Off: (\w+): ", result.output, re.M)) >= set(lost.split(", "))
        assert {call.fast for call in result.modules} == {"warm_interpreter" not in lost}


def test_transport_mode_and_doctor_say_what_has_changed(play, programs, tmp_path):
    altered("2.19", tmp_path / "copy", "ansible.plugins.shell:ShellBase.mkdtemp")
    env = {"PYTHONPATH": tmp_path / "copy"}
    result = play(PLAYBOOK * 2, mode="transport", env=env)
    assert warned_of(result) == ["temporary_directory"]
    assert any(call.kind == "command" for call in result.calls)
    found = json.loads(programs.output("hopstack", "doctor", "infra1", "--json", env=env))
    assert "ansible.plugins.shell.ShellBase.mkdtemp" in found["speedups_off"]["temporary_directory"]
    assert [problem["severity"] for problem in found["problems"] if "speed-ups" in problem["message"]] == ["warning"]
    text = programs.output("hopstack", "doctor", "infra1", env={"HOPSTACK_DISABLE": "payloads"})
    assert "Off: payloads: the setting `disable` names it" in text and "speed-ups are off" not in text


@pytest.mark.parametrize("core", [NEWEST])
def test_a_later_version_with_the_same_functions_keeps_every_speedup(play, mode, tmp_path, core):
    (tmp_path / "sitecustomize.py").write_text("import ansible.release\nansible.release.__version__ = '2.99.0'\n")
    output = play(PLAYBOOK, mode=mode, core=core, env=PROFILE | {"PYTHONPATH": tmp_path}).output
    assert "Off: " not in output and "runs without" not in output


def test_every_speedup_can_be_deleted(play, tmp_path, mode):
    copy = shutil.copytree(Path(hopstack.__file__).parent, tmp_path / "hopstack")
    for path in copy.glob("_speedups/[a-z]*.py"):
        path.unlink()
    result = play(PLAYBOOK, mode=mode, env={"PYTHONPATH": tmp_path}, fallbacks=f"{SLOW}: it is not installed")
    assert not any(call.fast for call in result.modules) and not warned_of(result)


def test_an_agent_that_cannot_import_module_utils_leaves_the_module_to_a_new_interpreter(lab, play):
    """This Python lacks a private name that the agent needs, and Ansible does not."""
    path = "/usr/lib/python3/dist-packages/lacking.pth"
    with changed(lab, "infra1", f"echo 'import atexit; del atexit._run_exitfuncs' >{path}", f"rm {path}"):
        result = play(tasks("infra1", "- {ping: , loop: [1, 2]}"), fallbacks="the agent cannot import .*_run_exitfuncs")
    assert [call.fast for call in result.modules] == [False, False]


@pytest.mark.parametrize("core", [NEWEST])
def test_a_version_that_was_never_recorded_keeps_the_warm_interpreter(play, tmp_path, mode, core):
    """The newest series has changed the script around each module, and the worker."""
    table = shutil.copytree(Path(hopstack.__file__).parent, tmp_path / "hopstack") / "_compat/checked.json"
    checked = json.loads(table.read_text())
    for module in checked.values():
        module["files"] = []
        for name, history in module["functions"].items():
            module["functions"][name] = {at: found for at, found in history.items() if not at.startswith(NEWEST)}
    table.write_text(json.dumps(checked))
    result = play(PLAYBOOK * 2, mode=mode, core=core, env={"PYTHONPATH": tmp_path})
    [lost] = warned_of(result)
    assert {"no_wrapper", "pool"} <= set(lost.split(", "))
    assert not {"warm_interpreter", "temporary_directory", "compiled_jinja", "simple_templates"} & set(lost.split(", "))
    assert all(call.fast for call in result.modules)
