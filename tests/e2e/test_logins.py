"""Servers and logins that only some clients get along with. Each works with the default settings."""

import os
import shlex
import subprocess
from contextlib import closing, contextmanager

import pytest
from harness import OLDEST, read_calls, wait_for
from harness.faults import CUT_SHORT
from harness.scenes import LANDS, ONE, TWO, cases, changed, file, script, sshd, tasks
from harness.terminal import Terminal

SECOND = f"second ansible_host={ONE} ansible_port=2222 want=root@infra1"
PROFILE = {"ANSIBLE_CALLBACKS_ENABLED": "hopstack.core.profile"}
KEPT = "-o ControlMaster=auto -o ControlPersist=60"


@pytest.fixture
def masters(lab, tmp_path_factory):
    """A short directory for control sockets, whose masters end with the test."""
    directory = tmp_path_factory.mktemp("m")
    yield directory
    for socket in directory.iterdir():
        lab.on("localhost", f"ssh -q -S {socket} -O exit master", check=False)


def askpass(directory, answer):
    program = script(directory / "askpass", f'echo "$1" | head -1 >>{directory}/questions; echo {answer}')
    return {"SSH_ASKPASS": program, "SSH_ASKPASS_REQUIRE": "force"}


def locked_key(lab, directory):
    key = directory / "locked"
    subprocess.run(["install", "-m", "600", lab.key, key], check=True)
    subprocess.run(["ssh-keygen", "-q", "-p", "-a", "1", "-N", "kettles", "-f", key], check=True)
    return key


@contextmanager
def pam(lab, line):
    """The line goes first in sshd's rules."""
    with changed(lab, "infra1", f"sed -i {shlex.quote(f'1i {line}')} /etc/pam.d/sshd", "sed -i 1d /etc/pam.d/sshd"):
        yield


def test_a_banner_that_russh_cannot_read_goes_to_ssh_and_that_is_told(lab, play, programs, mode):
    banner = changed(lab, "infra1", r"printf 'Acc\350s r\351serv\351\n' >/run/banner", "rm /run/banner")
    with banner, sshd(lab, "infra1", "Banner=/run/banner") as count:
        again = tasks("cases", "- meta: reset_connection\n- ping:")
        result = play(LANDS + again, "-vvv", mode=mode, inventory=cases(lab, SECOND), env=PROFILE)
        assert (count("Connection from"), count("Accepted publickey")) == (3, 2)
        inventory = programs.write("hosts", cases(lab, SECOND))
        assert "ssh, because of a failure of russh" in programs.output("hopstack", "doctor", "-i", inventory, "second")
    assert "logs in with the system's ssh, because of a failure of russh" in result.output
    assert "The system's ssh, because of a failure of russh" in result.output
    assert all("a failure of russh" in call.system_ssh for call in result.modules)


@pytest.mark.slow
def test_a_host_key_of_more_than_8192_bits(lab, play):
    make = "ssh-keygen -q -t rsa -b 8448 -N '' -f /run/large"
    try:
        lab.on("infra1", make, timeout=600)
        with sshd(lab, "infra1", "HostKey=/run/large"):
            play(LANDS, inventory=cases(lab, SECOND))
    finally:
        lab.on("infra1", "rm -f /run/large /run/large.pub")


def test_default_settings_agree_on_a_post_quantum_key_exchange(lab, play):
    with sshd(lab, "infra1", "LogLevel=DEBUG1") as count:
        result = play(LANDS, inventory=cases(lab, SECOND))
        assert count("kex: algorithm: ") == count("kex: algorithm: sntrup") + count("kex: algorithm: mlkem") == 1
    assert not result.modules[0].system_ssh


@pytest.mark.parametrize("approves", [True, False])
def test_a_second_factor_that_asks_nothing_is_tried_once(lab, play, approves):
    methods = "KbdInteractiveAuthentication=yes", "AuthenticationMethods=publickey,keyboard-interactive"
    allowed = "-o KbdInteractiveAuthentication=yes -o PreferredAuthentications=publickey,keyboard-interactive"
    with (
        pam(lab, "auth sufficient pam_permit.so" if approves else "auth requisite pam_deny.so"),
        sshd(lab, "infra1", *methods) as count,
    ):
        play(
            LANDS,
            inventory=cases(lab, f"{SECOND} ansible_user=deploy want=deploy@infra1"),
            env={"ANSIBLE_SSH_ARGS": f"{KEPT} {allowed} -o UserKnownHostsFile=/dev/null"},
            expect=0 if approves else 4,
            fallbacks=[] if approves else CUT_SHORT,
            modules=approves,
        )
        assert count("Connection from") == 1


def test_a_session_step_that_outlasts_the_timeout_many_times(lab, play):
    step = file(lab, "infra1", "/usr/local/bin/slow", "#!/bin/sh\nsleep 7", "755")
    with (
        step,
        pam(lab, "session required pam_exec.so type=open_session /usr/local/bin/slow"),
        sshd(lab, "infra1") as count,
    ):
        play(LANDS, "-T", "1", inventory=cases(lab, SECOND))
        assert count("Connection from") == 1


def test_an_open_master_is_used_until_a_reset_stops_it(lab, play, mode, masters, tmp_path):
    """The password stands for a one-time code: the play has none."""
    env = " ".join(f"{name}={value}" for name, value in askpass(tmp_path, "ops-login").items())
    options = f"-p 2222 -i {lab.key} -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
    inventory = cases(lab, f"{SECOND} ansible_user=ops want=ops@infra1")
    with sshd(lab, "infra1", "AuthenticationMethods=publickey,password") as count:
        lab.on("localhost", f"{env} ssh -fNM -S {masters}/opened {options} ops@{ONE} >/dev/null 2>&1")
        arguments = {"ANSIBLE_SSH_ARGS": f"{KEPT} -o ControlPath={masters}/opened"}
        for text in (LANDS, LANDS + tasks("second", "- meta: reset_connection")):
            result = play(text, mode=mode, inventory=inventory, env=arguments)
            assert result.modules[0].system_ssh == "an open ControlMaster"
        wait_for(lambda: not (masters / "opened").exists(), 30)
        assert count("Connection from") == 1


def test_a_proxy_command_gets_the_password_as_under_stock(lab, play):
    options = "-o PubkeyAuthentication=no -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
    proxy = f"ansible_ssh_common_args='-o ProxyCommand=\"ssh {options} -W %h:%p ops@{ONE}\"'"
    play(LANDS, inventory=cases(lab, f"far ansible_host={TWO} ansible_password=ops-login want=root@infra2 {proxy}"))


def test_the_master_that_stock_ansible_has_left_is_found(lab, play, masters):
    env = {"ANSIBLE_SSH_CONTROL_PATH_DIR": masters}
    with sshd(lab, "infra1") as count:
        for mode in ("stock", "hopstack"):
            play(LANDS, mode=mode, inventory=cases(lab, SECOND), env=env)
        assert count("Connection from") == 1


def test_askpass_is_asked_once_for_a_passphrase_and_for_a_new_host_key(lab, play, mode, masters, tmp_path):
    env = {
        "ANSIBLE_SSH_CONTROL_PATH_DIR": masters,
        "ANSIBLE_SSH_ARGS": f"{KEPT} -o UserKnownHostsFile={tmp_path}/known",
    }
    text = tasks("infra1:infra1-svc1:infra1-svc2", "- ping:\n- raw: id\n- ping:")
    play(text, mode=mode, env=env | askpass(tmp_path, "yes") | {"ANSIBLE_HOST_KEY_CHECKING": "yes"})
    key = f"ansible_ssh_private_key_file={locked_key(lab, tmp_path)}"
    play(text.replace("infra1", "infra2"), "-e", key, mode=mode, env=env | askpass(tmp_path, "kettles"))
    first, second = (tmp_path / "questions").read_text().splitlines()
    assert "authenticity" in first
    assert "passphrase" in second


def test_a_terminal_is_asked_where_ansibles_workers_have_one(lab, programs, masters, tmp_path):
    playbook = programs.write("play.yml", tasks("infra1", "- ping:\n- ping:"))
    env = {"ANSIBLE_SSH_CONTROL_PATH_DIR": masters, "HOPSTACK_CALL_LOG": tmp_path / "calls"}
    words = playbook, "-e", f"ansible_ssh_private_key_file={locked_key(lab, tmp_path)}"
    has_terminal = programs.output("ansible", "--version", core=OLDEST) < "ansible [core 2.19"
    with closing(Terminal(programs, *words, program="ansible-playbook", core=OLDEST, env=env)) as terminal:
        if has_terminal:
            terminal.answer("Enter passphrase", "kettles")
        terminal.expect("ok=2" if has_terminal else "Permission denied")
        assert terminal.finish() == (0 if has_terminal else 4)
    assert sum(call.fast for call in read_calls(tmp_path / "calls")) == (2 if has_terminal else 0)


def test_doctor_asks_no_more_than_a_playbook_would(lab, programs, masters, tmp_path):
    if programs.output("ansible", "--version") < "ansible [core 2.19":
        pytest.skip("these workers keep the terminal")
    words = "doctor", "infra1", "-e", f"ansible_ssh_private_key_file={locked_key(lab, tmp_path)}"
    with closing(Terminal(programs, *words, env={"ANSIBLE_SSH_CONTROL_PATH_DIR": masters})) as terminal:
        terminal.expect("Permission denied")
        assert terminal.finish() == 1


def test_text_is_compressed_on_a_slow_link(lab, play, tmp_path):
    (tmp_path / "dump").write_text("".join(f"INSERT INTO readings VALUES (1, 2, NULL, {n});\n" for n in range(100_000)))
    text = f"""
        - copy: {{src: {tmp_path}/dump, dest: /root/dump}}
        - fetch: {{src: /root/dump, dest: {tmp_path}/back, flat: true}}
        - file: {{path: /root/dump, state: absent}}
    """

    def traffic():
        return sum(map(int, lab.on("infra1", "cat /sys/class/net/eth0/statistics/[rt]x_bytes").split()))

    slow = "tc qdisc add dev infra1 root tbf rate 8mbit burst 32k latency 400ms"
    with changed(lab, "localhost", slow, "tc qdisc del dev infra1 root"):
        before = traffic()
        play(tasks("infra1", text))
        assert traffic() - before < os.path.getsize(tmp_path / "dump") / 3
    assert (tmp_path / "back").read_bytes() == (tmp_path / "dump").read_bytes()
