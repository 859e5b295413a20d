"""Logins and become users that are not a plain `sh` with a whole Python. Each runs what stock Ansible runs there."""

import shlex
import subprocess
from contextlib import contextmanager

import pytest
from harness.debs import download
from harness.faults import CUT_SHORT
from harness.scenes import ONE, cases, changed, file, sshd, tasks

WORK = """
    - ping:
    - {copy: {content: "two  spaces, \\\\ ' ! $HOME\\nand a line\\n", dest: "~/note"}, register: note}
    - {command: "cat {{ note.dest }}", register: got}
    - file: {path: "{{ note.dest }}", state: absent}
    - {command: id -un, become: true, register: who}
    - {raw: echo one  two, register: said}
    - assert:
        that:
          - got.stdout_lines | length == 2 and got.stdout.startswith('two  spaces') and '! $HOME' in got.stdout
          - who.stdout == 'root'
          - said.stdout | trim == 'one two'
"""
SECOND = f"far ansible_host={ONE} ansible_port=2222 ansible_user=deploy"
NO_SHELL = "cannot start a shell|agent|in place of a frame"


def program(lab, text):
    return file(lab, "infra1", "/usr/local/bin/far-end", text, "755")


def close_masters(lab):
    for socket in (lab.dir / "control").glob("*"):
        lab.on("localhost", f"ssh -q -S {socket} -O exit master", check=False)


@contextmanager
def login_shell(lab, user, shell):
    """A master that stock Ansible has left open keeps the shell of its own login."""
    usual = lab.on("infra1", f"getent passwd {user}").rpartition(":")[2]
    close_masters(lab)
    try:
        with changed(lab, "infra1", f"usermod -s {shell} {user}", f"usermod -s {usual} {user}"):
            yield
    finally:
        close_masters(lab)


def install(lab, package):
    """Its files stay, as they are in nobody's way."""
    for deb in download(package, [package]).glob("*.deb"):
        unpack = shlex.join(lab.argv("on", "infra1", "tar", "-x", "--keep-directory-symlink", "-C", "/"))
        subprocess.run(f"dpkg-deb --fsys-tarfile {shlex.quote(str(deb))} | {unpack}", shell=True, check=True)
    return f"/usr/bin/{package}"


def test_an_appliance_gets_the_raw_command_and_no_other(lab, play, mode):
    cli = """\
        #!/bin/sh
        echo "$2" >>/home/ops/commands
        [ "$2" = 'show version' ] || { echo '% Unknown command'; exit 1; }
        echo 'Appliance OS 4.2'
    """
    text = """
        - {raw: show version, register: got, failed_when: got.stdout | trim != 'Appliance OS 4.2'}
        - {raw: show more, register: got, failed_when: got.rc != 1}
    """
    with program(lab, cli), login_shell(lab, "ops", "/usr/local/bin/far-end"):
        play(tasks("infra1", text), "-e", "ansible_user=ops", mode=mode, modules=False)
    assert lab.on("infra1", "cat /home/ops/commands; rm /home/ops/commands") == "show version\nshow more"


WRAPPERS = {
    "evaluates again": ('eval nice "$SSH_ORIGINAL_COMMAND"', ()),
    "holds output back": ('out=$(sh -c "$SSH_ORIGINAL_COMMAND"); s=$?; printf "%s\\n" "$out"; exit $s', NO_SHELL),
    "allows a list": (
        'case $SSH_ORIGINAL_COMMAND in *hopstack*) echo denied >&2; exit 1; esac; exec sh -c "$SSH_ORIGINAL_COMMAND"',
        NO_SHELL,
    ),
}


@pytest.mark.parametrize(
    "kind", [pytest.param(kind, marks=[pytest.mark.slow] * (kind == "holds output back")) for kind in WRAPPERS]
)
def test_a_forced_command(lab, play, mode, kind):
    line, fallbacks = WRAPPERS[kind]
    # Ansible itself waits in vain for the first line of a sudo whose output is held back.
    row = SECOND.replace("deploy", "root") if kind == "holds output back" else SECOND
    env = (
        {"ANSIBLE_SSH_ARGS": "-o UserKnownHostsFile=/dev/null", "ANSIBLE_SSH_TRANSFER_METHOD": "piped"}
        if fallbacks
        else {}
    )
    with program(lab, f"#!/bin/bash\n{line}"), sshd(lab, "infra1", "ForceCommand=/usr/local/bin/far-end"):
        play(tasks("far", WORK), mode=mode, inventory=cases(lab, row), fallbacks=fallbacks, env=env)


def test_a_command_whose_output_is_hidden_runs_once(lab, play, mode):
    text = "- {raw: echo ran >>/tmp/runs, become: true}"
    wrapper = program(lab, '#!/bin/sh\nexec sh -c "$SSH_ORIGINAL_COMMAND" </dev/null >/dev/null 2>&1')
    with wrapper, sshd(lab, "infra1", "ForceCommand=/usr/local/bin/far-end"):
        env = {"ANSIBLE_SSH_ARGS": "-o UserKnownHostsFile=/dev/null"}
        play(tasks("far", text), mode=mode, inventory=cases(lab, SECOND), fallbacks=NO_SHELL, modules=False, env=env)
    assert lab.on("infra1", "cat /tmp/runs; rm /tmp/runs") == "ran"


@pytest.mark.parametrize("package", ["tcsh", "fish"])
def test_another_shell_for_the_login_and_for_sudo_i(lab, play, mode, package):
    become = {"become": True, "become_user": "app", "become_flags": "-H -S -n -i"}
    text = """
        - {command: id -un, register: who}
        - {command: printenv SHELL, register: shell_path}
        - assert: {that: [who.stdout == 'app', shell_path.stdout == want]}
    """
    shell = install(lab, package)
    with login_shell(lab, "app", shell), login_shell(lab, "deploy", shell):
        playbook = tasks("infra1", WORK) + tasks("infra1", text, **become)
        play(playbook, "-e", f"ansible_user=deploy want={shell}", mode=mode)


def test_raw_works_with_python3_minimal(lab, play, mode):
    hide = "mv /usr/lib/python3.11/json /usr/lib/json", "mv /usr/lib/json /usr/lib/python3.11/json"
    text = "- {raw: echo ready, register: got, failed_when: got.stdout | trim != 'ready'}"
    with changed(lab, "infra2", *hide), changed(lab, "infra1-svc1", *hide):
        play(tasks("infra2:infra1-svc1", text) + tasks("infra2-svc1", "- ping:"), mode=mode)


@pytest.mark.parametrize("user", ["deploy", "ops ansible_become_password=ops-login"], ids=["free", "password"])
def test_a_time_limit_in_sudoers_applies_to_each_task_alone(lab, play, mode, user):
    """It ends the shell in front of a module, and the module still gives its result."""
    text = "- {command: 'sleep {{ item }}', loop: [1, 1, 4, 0]}"
    with file(lab, "infra1", "/etc/sudoers.d/limit", "Defaults command_timeout=3", "440"):
        play(tasks("infra1", text, become=True), "-e", f"ansible_user={user}", mode=mode, fallbacks="limits the time")


def test_sudoers_may_allow_ansibles_own_command_alone(lab, play, mode):
    rule = "deploy ALL=(ALL) !ALL, NOPASSWD: /bin/sh -c echo BECOME-SUCCESS-* ; /usr/bin/python3*"
    text = "- {command: id -un, register: got, failed_when: got.stdout != 'root', loop: [1, 2]}"
    with file(lab, "infra1", "/etc/sudoers.d/only", rule, "440"):
        for engine in ("stock", mode):
            play(
                tasks("infra1", text, become=True),
                "-e",
                "ansible_user=deploy",
                mode=engine,
                fallbacks=["own command", CUT_SHORT],
            )


@pytest.mark.needs_bash
def test_a_host_whose_shell_is_not_bin_sh(lab, play, mode):
    text = "- {command: id -un, register: got, failed_when: got.stdout != 'root'}\n- {raw: id}"
    hide = "mv /usr/bin/sh /usr/bin/hidden-sh"
    lab.on("infra2", hide)
    try:
        play(tasks("infra2", text), "-e", "ansible_shell_executable=/bin/bash", mode=mode, fallbacks=NO_SHELL)
    finally:
        subprocess.run(lab.argv("on", "infra2", "mv", "/usr/bin/hidden-sh", "/usr/bin/sh"), check=True)


def test_a_shell_executable_that_is_more_than_a_shell_runs_each_module(play, mode):
    text = """
        - {command: printenv WRAPPED, register: seen, vars: {ansible_shell_executable: env WRAPPED=yes /bin/sh}}
        - block: [{ping: , register: lost, ignore_errors: true, ignore_unreachable: true}]
          vars: {ansible_shell_executable: /no/sh}
        - assert: {that: [seen.stdout == 'yes', lost.ping is undefined]}
        """
    for engine in ("stock", mode):
        play(tasks("infra1", text), mode=engine, fallbacks=["not plain sh or bash"])


@pytest.mark.needs_bash
def test_bash_as_the_shell_executable_keeps_the_fast_path(play, mode):
    playbook = tasks("infra1", WORK) + tasks("infra1-svc1", "- ping:")
    play(playbook, "-e", "ansible_user=deploy ansible_shell_executable=/bin/bash", mode=mode)


@pytest.mark.needs_bash
def test_a_module_sees_what_a_task_did_to_bash(lab, play, mode):
    text = """
        - {command: printenv FROM_BASH, register: before, failed_when: before.rc != 1}
        - copy: {content: export FROM_BASH=yes, dest: /etc/for-bash}
        - {command: printenv FROM_BASH, register: after, failed_when: after.stdout != 'yes'}
        - command: rm /etc/for-bash
        - command: mv /usr/bin/bash /usr/bin/hidden-bash
        - {ping: , register: lost, ignore_errors: true}
        - {command: mv /usr/bin/hidden-bash /usr/bin/bash, vars: {ansible_shell_executable: /bin/sh}}
        - assert: {that: lost.rc == 127}
        - ping:
    """
    playbook = tasks("infra1", text, vars={"ansible_shell_executable": "/bin/bash"})
    profile = "mv /root/.bashrc /root/usual; echo '[ ! -e /etc/for-bash ] || . /etc/for-bash' >/root/.bashrc"
    restore = "mv /root/usual /root/.bashrc; rm -f /etc/for-bash; cd /usr/bin; [ -e bash ] || mv hidden-bash bash"
    with login_shell(lab, "root", "/bin/sh"), changed(lab, "infra1", profile, restore):
        for engine in ("stock", mode):
            play(playbook, mode=engine, fallbacks=["sets up what /bin/sh does not"])
