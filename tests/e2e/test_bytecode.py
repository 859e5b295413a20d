"""A host compiles nothing where the controller's Python has the same bytecode, and everything where it has not."""

import subprocess

import pytest
from fixtures import record
from harness import NEWEST, venv
from harness.faults import changed

MAGIC = "import importlib.util as util; print(util.MAGIC_NUMBER.hex())"
HOOK = "/usr/lib/python3/dist-packages/compiled.pth"
WATCH = (
    "import sys; sys.compiled = []; sys.addaudithook(lambda e, a, c=sys.compiled: e == 'compile' and c.append(a[1]))"
)
PLAYBOOK = """
    - hosts: infra1
      gather_facts: false
      tasks:
        - name: Compiled
          snippet:
            value: >-
              [[name for name in sys.compiled if name.startswith(("<hopstack>", "/dev/null"))],
               module.exit_json.__code__.co_filename,
               sys.modules["_hopstack_agent.runner.task"].run.__code__.co_filename]
"""


@pytest.mark.parametrize("core", ["2.19", NEWEST])
def test_the_controller_compiles_for_a_host_like_it(player, lab, core):
    own = subprocess.check_output([venv(core) / "bin/python", "-c", MAGIC], text=True)
    is_alike = own.strip() == lab.on("infra1", f"/usr/bin/python3 -c '{MAGIC}'").strip()
    with changed(lab, "infra1", f'echo "{WATCH}" >{HOOK}', f"rm {HOOK}"):
        [[on_host, *names]] = record(player, PLAYBOOK, core=core).values("Compiled")
    assert names == ["/dev/null/ansible_payload.zip/ansible/module_utils/basic.py", "<hopstack>/runner/task.py"]
    assert on_host == [] if is_alike else set(names) < set(on_host)


def test_a_file_that_differs_from_the_installed_one_is_compiled_from_its_own_text(player, tmp_path):
    (tmp_path / "library").mkdir()
    (tmp_path / "module_utils").mkdir()
    (tmp_path / "module_utils/splitter.py").write_text("WORD = 'own'\n")
    (tmp_path / "library/user_of_it.py").write_text(
        "from ansible.module_utils import basic, splitter\nbasic.AnsibleModule({}).exit_json(value=splitter.WORD)\n"
    )
    (tmp_path / "play.yml").write_text("[{hosts: infra1, gather_facts: false, tasks: [{name: Own, user_of_it: }]}]")
    assert record(player, tmp_path / "play.yml").values("Own") == ["own"]
