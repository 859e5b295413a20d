"""`hopstack shell`, on pipes and on a real terminal."""

import os
import signal
import termios
from contextlib import closing

import pytest
from harness import NEWEST
from harness.terminal import Terminal


@pytest.mark.needs_bash
def test_terminal_follows_the_window_and_passes_on_ctrl_c(programs):
    with closing(Terminal(programs, "shell", "infra1-svc1")) as terminal:
        terminal.expect("root@infra1-svc1")
        terminal.type("stty size\r")
        terminal.expect("24 91")
        termios.tcsetwinsize(terminal.device, (40, 133))
        terminal.type("until stty size | grep 133; do sleep 0.05; done\r")
        terminal.expect("40 ")
        terminal.type("sh -c 'echo $((6 * 7))x; exec sleep 600'\r")
        terminal.expect("42x")
        terminal.type("\x03")
        terminal.expect("root@infra1-svc1")
        terminal.type("exit $(($? - 100))\r")
        assert terminal.finish() == signal.SIGINT + 28


def test_terminal_is_restored_after_a_signal(programs):
    with closing(Terminal(programs, "shell", "infra1", "-t", "--", "sh", "-c", "tty; exec sleep 600")) as terminal:
        terminal.expect("/dev/pts/")
        terminal.process.terminate()
        assert terminal.finish() == 128 + signal.SIGTERM


def test_doctor_shows_progress_on_a_terminal(programs):
    with closing(Terminal(programs, "doctor", "infra1")) as terminal:
        terminal.expect("Examined 1 of 1 hosts")
        terminal.expect("Errors: 0")
        assert terminal.finish() == 0


def test_input_output_words_and_status_pass_through(programs):
    data, words = os.urandom(3_000_000), ["two words", "$HOME", "{{ 1 + 1 }}", "--", "-i", "", "it's"]
    command = ["sh", "-c", 'cat; printf "<%s>" "$(hostname)" "$@" >&2; exit 7', "sh", *words]
    done = programs.run("hopstack", "shell", "infra2-svc1", "-v", "--", *command, input=data, expect=7)
    assert done.stdout == data
    assert done.stderr.decode().endswith("".join(f"<{word}>" for word in ["infra2-svc1", *words]))


def test_become_with_a_password_and_a_script_on_stdin(programs):
    programs.write("password", "ops-login")
    options = ["-e", "ansible_user=ops", "-b", "--become-user=app", "--become-password-file=password"]
    assert programs.output("hopstack", "shell", "infra1", *options, input=b"id -un\n", core=NEWEST) == "app\n"


def test_a_closed_pipe_ends_the_command_quietly(programs):
    done = programs.run("bash", "-o", "pipefail", "-c", "hopstack shell infra1 -- yes | head -1", expect=141)
    assert done.stdout == b"y\n"
    assert b"hopstack shell:" not in done.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [("-e ansible_port=9", "infra1 (ssh root@10.213.0.11 port 9)"), ("-b --become-user=x", "sudo")],
)
def test_failure_to_get_there(programs, options, message):
    done = programs.run("hopstack", "shell", "infra1", *options.split(), "--", "true", expect=255)
    assert message in done.stderr.decode()
