"""Work that hopstack skips, or does in a shorter way, gives what the long way gives."""

import subprocess

import pytest
from fixtures import record, same_as_stock
from harness import CORES, venv
from harness.faults import changed

EVERY_CORE = [core if core == "2.19" else pytest.param(core, marks=pytest.mark.slow) for core in CORES]


@pytest.mark.parametrize("core", CORES)
def test_the_scanner_finds_the_imports_that_the_parser_finds(core):
    code = """
import ast, pathlib, ansible
from hopstack import _core
from hopstack._workers.caches.payloads import parsed_imports
paths = list(pathlib.Path(ansible.__path__[0]).glob("module*/**/*.py"))
for path in paths:
    source = path.read_bytes()
    found, expected = (ast.dump(ast.parse(text)) for text in (_core.imports(source), parsed_imports(source, "")))
    assert found == expected, path
print(len(paths))
"""
    assert int(subprocess.check_output([venv(core) / "bin/python", "-c", code])) > 150


@pytest.mark.parametrize("core", EVERY_CORE)
def test_copy_and_fetch_see_every_kind_of_destination(player, lab, tmp_path, core):
    playbook = """
        - hosts: infra1
          gather_facts: false
          tasks:
            - shell: |
                rm -rf /srv/kinds; mkdir -p /srv/kinds/directory /srv/kinds/closed; cd /srv/kinds
                for name in same target 'with space' private closed/file; do printf text >"$name"; done
                echo other >other; head -c 2000000 /dev/zero >large; chmod 600 private; chmod 700 closed
                ln -s target link; ln -s nowhere dangling; ln -s . here
            - name: Plain
              copy: {content: text, dest: "/srv/kinds/{{ item }}"}
              loop: [same, other, new]
            - name: Left to the module
              copy: {content: text, dest: "/srv/kinds/{{ item }}", follow: true}
              loop: [link, dangling, here/same, with space, large]
            - {name: Kept, copy: {content: more, dest: /srv/kinds/same, force: false}}
            - {name: Into a directory, copy: {src: /etc/debian_version, dest: /srv/kinds/directory}}
            - name: Fails to copy
              copy: {content: text, dest: "/srv/kinds/{{ item }}"}
              loop: [directory, same/below, missing/below, private, closed/file]
              vars: {ansible_user: deploy}
              ignore_errors: true
            - name: Fails to fetch some
              fetch: {src: "/srv/kinds/{{ item }}", dest: "{{ fetched }}/{{ item }}", flat: true}
              loop: [same, same, link, directory, missing]
              ignore_errors: true
            - {file: {path: "{{ fetched }}", state: absent}, delegate_to: localhost, connection: local}
    """
    with changed(lab, "infra1", "", "rm -r /srv/kinds"):
        ours = same_as_stock(player, playbook, "-e", f"fetched={tmp_path}/fetched", core=core, ignore=["exception"])
    assert [item["changed"] for item in ours["Plain"]["results"]] == [False, True, True]
    log = lab.on("infra1", "journalctl --sync; journalctl -q -o cat -t ansible-ansible.legacy.stat -g hopstack_brief")
    assert "path=/srv/kinds/link " in log and "path=/srv/kinds/large " in log
    assert "path=/srv/kinds/same " not in log and "path=/srv/kinds/new " not in log


def test_a_module_can_use_what_the_agent_has_put_off(player):
    playbook = """
        - hosts: infra1
          gather_facts: false
          tasks:
            - name: Through module_utils
              snippet:
                code: |
                  from ansible.module_utils.basic import *
                  tempfile.tempdir = "/srv"
                  import tempfile as own
                value: "[own.gettempdir(), shutil.which('sh'), platform.system(), 'rmtree' in dir(shutil)]"
            - {name: With another path, snippet: {code: "sys.path[:] = []", value: os.path.isdir(module.tmpdir)}}
            - {name: Afterwards, snippet: {code: import tempfile, value: tempfile.gettempdir()}}
    """
    ours = same_as_stock(player, playbook)
    assert ours.values("Through module_utils") == [["/srv", "/usr/bin/sh", "Linux", True]]
    assert ours.values("With another path") == [True]
    assert ours.values("Afterwards") == ["/tmp"]


@pytest.mark.parametrize("core", EVERY_CORE)
def test_the_agent_leaves_out_what_no_module_has_used(player, core):
    playbook = """
        - hosts: infra1
          gather_facts: false
          tasks: [{name: Loaded, snippet: {value: list(sys.modules)}}]
    """
    [loaded] = record(player, playbook, core=core).values("Loaded")
    assert "ansible.module_utils.basic" in loaded and not {"argparse", "logging", "shutil"} & set(loaded)


@pytest.mark.parametrize("core", ["2.19", "2.21"])
def test_deprecated_variables_warn_as_under_stock(play, core):
    playbook = """
        - hosts: infra1
          gather_subset: ["!all", "!min", platform]
          vars: {word: text}
          tasks:
            - debug: {msg: "{{ ansible_system }} {{ vars.word }}"}
            - set_fact: {word: changed, ansible_system: other}
            - debug: {msg: "{{ ansible_system }} {{ vars.word }}"}
            - {ping: , remote_user: "{{ ansible_machine[:0] }}root"}
    """

    def said(mode):
        lines = play(playbook, mode=mode, core=core).output.splitlines()
        return sorted(line for line in lines if '"msg"' in line or ("DEPRECATION" in line and "strategy" not in line))

    assert said("hopstack") == said("stock")
