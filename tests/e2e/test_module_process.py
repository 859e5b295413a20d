"""A module finds its process as a new interpreter would give it, and leaves the same behind."""

import pytest
from fixtures import same_as_stock
from harness import OLDEST
from harness.faults import changed
from harness.scenes import tasks


def test_a_module_can_lead_a_session_or_a_group(player):
    text = """
        - name: Leads
          snippet: {code: "{{ item }}", value: os.getpgrp() == os.getpid()}
          loop: [os.setsid(), os.setpgrp(), "os.setpgid(0, 0)"]
    """
    assert same_as_stock(player, tasks("infra1", text)).values("Leads") == [True] * 3


def test_module_utils_work_once_the_module_has_lost_its_python(player):
    """As when a package manager removes it. A mount that the module alone sees stands for that."""
    text = """
        - name: Without
          snippet:
            code: |
              import ctypes
              c = ctypes.CDLL(None)
              assert not c.unshare(0x20000) and not c.mount(None, b"/", None, 0x44000, None)
              assert not c.mount(b"none", os.path.dirname(os.__file__).encode(), b"tmpfs", 0, None)
            value: "[os.path.isdir(module.tmpdir), module.preserved_copy('/etc/hostname', module.tmpdir + '/copy')]"
          vars: {ansible_remote_tmp: /tmp}
    """
    assert same_as_stock(player, tasks("infra1", text)).values("Without") == [[True, None]]


def test_the_temporary_directory_is_chosen_before_the_module_runs(player):
    text = """
        - name: Chosen
          snippet: {code: "import tempfile; os.environ['TMPDIR'] = '/srv'", value: tempfile.gettempdir()}
    """
    assert same_as_stock(player, tasks("infra1", text)).values("Chosen") == ["/tmp"]


@pytest.mark.parametrize("core", [OLDEST, "2.19"])
def test_the_exit_finalizes_objects_and_flushes_c_streams(player, core):
    text = """
        - file: {path: /srv/exit, state: directory}
        - snippet:
            code: |
              import ctypes, gzip, tempfile, types
              os.chdir("/srv/exit")
              class Lock:
                  def __del__(self, remove=os.remove):
                      remove("lock")
              open("lock", "w").close()
              library = sys.modules["library"] = types.ModuleType("library")
              library.held = [Lock(), tempfile.NamedTemporaryFile(dir=".")]
              c = ctypes.CDLL(None)
              c.fopen.restype = ctypes.c_void_p
              c.fputs(b"from C", ctypes.c_void_p(c.fopen(b"written", b"w")))
        - {name: Left, shell: "cd /srv/exit; ls -A; cat written; rm -r /srv/exit"}
    """
    assert same_as_stock(player, tasks("infra1", text), core=core)["Left"]["stdout"] == "written\nfrom C"


def test_a_task_waits_for_a_child_that_holds_its_output(player):
    text = """
        - name: Starts it
          snippet:
            code: |
              import subprocess
              subprocess.Popen(f"tail --pid={os.getpid()} -f /dev/null; sleep 0.5; touch /srv/late", shell=True)
        - {name: It has ended, command: rm /srv/late}
    """
    same_as_stock(player, tasks("infra1", text))


def test_a_wrapper_of_the_interpreter_runs_for_each_task(player, lab):
    text = """
        - name: Wrapped
          snippet: {value: "os.environ['TICKET']"}
          loop: [1, 2, 3]
          vars: {ansible_python_interpreter: /srv/python}
          register: tickets
          failed_when: false
        - assert: {that: "tickets.results | map(attribute='value') | unique | length == 3"}
        - command: flock --nonblock /srv/python true
    """
    wrapper = """printf '#!/bin/sh\\nTICKET=$$ exec flock $0 python3 "$@"\\n' >/srv/python; chmod +x /srv/python"""
    with changed(lab, "infra1", wrapper, "rm /srv/python"):
        ours = same_as_stock(player, tasks("infra1", text), ignore=["value"], fallbacks="is a wrapper")
    assert [call.fast for call in ours.run.modules] == [False] * 3 + [True]


def test_an_unchanged_copy_needs_its_temporary_directory(player, lab):
    text = """
        - {name: Same, copy: {content: text, dest: /srv/lean/file}, vars: {ansible_remote_tmp: /srv/lean/tmp}}
        - {name: Made, command: rmdir /srv/lean/tmp}
        - name: Fails without one
          copy: {content: text, dest: /srv/lean/file}
          vars: {ansible_remote_tmp: /srv/lean/file/tmp}
          ignore_unreachable: true
    """
    with changed(lab, "infra1", "mkdir /srv/lean; printf text >/srv/lean/file", "rm -r /srv/lean"):
        same_as_stock(player, tasks("infra1", text), ignore=["msg", "exception", "changed"], fallbacks="^$")


def test_sudo_with_a_login_shell_expands_variables(player):
    text = """
        - &login
          name: Expanded
          command: printenv PATH
          environment: {PATH: "/opt/bin:$PATH"}
          become: true
          become_user: app
          become_flags: -i
        - {<<: *login, name: Plain, environment: {}}
        - {name: Raw, raw: "echo '$USER'", become: true, become_user: app, become_flags: -i}
    """
    ours = same_as_stock(player, tasks("infra1", text), fallbacks="expands the")
    assert (
        ours["Expanded"]["stdout"] == f"/opt/bin:{ours['Plain']['stdout']}" and ours["Raw"]["stdout"].strip() == "app"
    )
    assert [call.fast for call in ours.run.modules] == [False, True]
