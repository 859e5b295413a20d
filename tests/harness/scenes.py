"""Inventories, playbooks and passing changes to the lab, for the tests of routes."""

import hashlib
import os
import shlex
import textwrap
from collections.abc import Container
from contextlib import contextmanager
from pathlib import Path

from .lab import Lab
from .paths import venv
from .player import Result, Run

ONE, TWO, CONTROLLER = "10.213.0.11", "10.213.0.12", "10.213.0.1"

# Each host of the group `cases` must land as its variable `want` says, and come from `peer` if it has one.
LANDS = """
- hosts: cases
  gather_facts: false
  tasks:
    - shell: echo $(id -un)@$(hostname) ${SSH_CONNECTION%% *}
      register: got
      failed_when: got.stdout.split()[0] != want or (peer is defined and got.stdout.split()[1:] != [peer])
"""

# More tasks for LANDS: every byte value, there and back.
TRANSFERS = """
    - copy: {src: "{{ blob }}", dest: "~/blob-{{ inventory_hostname }}"}
      register: sent
    - fetch: {src: "~/blob-{{ inventory_hostname }}", dest: "{{ playbook_dir }}/{{ inventory_hostname }}", flat: true}
      register: back
      failed_when: back.checksum != blob_sum
    - raw: rm {{ sent.dest }} && echo $(id -un)@$(hostname)
      register: got
      failed_when: got.rc != 0 or got.stdout.split()[-1] != want
"""


def blob(directory: Path, size: int = 300_000) -> list[str]:
    """The arguments that TRANSFERS needs."""
    data = os.urandom(size)
    (directory / "blob").write_bytes(data)
    return ["-e", f"blob={directory}/blob blob_sum={hashlib.sha1(data).hexdigest()}"]


def cases(lab: Lab, rows: str) -> str:
    """The lab's inventory, with a group `cases`. More sections may follow the rows."""
    return f"{lab.inventory.read_text()}[cases]\n{textwrap.dedent(rows)}\n"


def tasks(hosts: str, text: str, **keywords: object) -> str:
    """A play with no facts."""
    head = "".join(f"  {name}: {value}\n" for name, value in {"gather_facts": False, **keywords}.items())
    return f"- hosts: {hosts}\n{head}  tasks:\n{textwrap.indent(textwrap.dedent(text), '    ')}\n"


def despite(run: Run, faulty: Container[str], expect: int) -> Result:
    """Checks a run in which the hosts `faulty` run no module. Their failed calls are no fallbacks."""
    result = run.finish(300)
    result.calls = [call for call in result.calls if call.reason or call.host not in faulty]
    return result.check(expect)


def named(mode: str, connection: str) -> str:
    """Only the strategy can take over the usual name of a connection."""
    return connection if mode == "hopstack" else f"hopstack.core.{connection.rpartition('.')[2]}"


def script(path: Path, text: str) -> Path:
    path.write_text(f"#!/bin/sh\n{textwrap.dedent(text)}\n")
    path.chmod(0o755)
    return path


def proxy(directory: Path, failures: int = 0) -> Path:
    """A ProxyCommand that notes each use in the file `used`, and fails the first few."""
    text = f"""
        echo $1 >>{directory}/used
        [ $(wc -l <{directory}/used) -gt {failures} ] || exit 1
        exec bash -c 'exec 3<>/dev/tcp/$0/$1; cat <&3 & cat >&3; kill $!' "$@"
    """
    return script(directory / "proxy", text)


def with_names(directory: Path, hosts: str) -> dict[str, str]:
    """The environment of a run that sees `hosts` as /etc/hosts. Each run has a mount namespace of its own."""
    (directory / "hosts").write_text(f"127.0.0.1 localhost\n{hosts}\n")
    programs = venv("2.19") / "bin"
    script(
        directory / "ansible-playbook",
        f'mount --bind {directory}/hosts /etc/hosts && exec {programs}/ansible-playbook "$@"',
    )
    return {"PATH": f"{directory}:{programs}:{os.environ['PATH']}"}


@contextmanager
def changed(lab: Lab, name: str, do: str, undo: str):
    try:
        lab.on(name, f"set -e\n{do}")
        yield
    finally:
        lab.on(name, undo)


def file(lab: Lab, name: str, path: str, text: str, mode: str = "644"):
    """A file that is there for the length of a `with`."""
    do = f"printf '%s\\n' {shlex.quote(textwrap.dedent(text))} >{path}; chmod {mode} {path}"
    return changed(lab, name, do, f"rm -f {path}")


@contextmanager
def sshd(lab: Lab, name: str, *options: str, port: int = 2222):
    """A second sshd on a host. Yields a function that counts a text in its log."""
    run = f"/run/sshd-{port}"
    arguments = shlex.join(f"-o{option}" for option in (*options, f"PidFile={run}.pid", "LogLevel=VERBOSE"))
    stop = f"pid=$(cat {run}.pid) && kill $pid && timeout 30 tail -s 0.05 --pid=$pid -f /dev/null; rm {run}.log"
    wait = f"timeout 30 sh -c 'until [ -s {run}.pid ]; do sleep 0.05; done'"
    with changed(lab, name, f"/usr/sbin/sshd -p {port} -E {run}.log {arguments}; {wait}", stop):
        yield lambda text: lab.on(name, f"cat {run}.log").count(text)


def failed_authentications(lab: Lab, name: str) -> int:
    """How many sudo, su and doas processes have had a password refused on a host."""
    return lab.on(name, "journalctl --sync; journalctl -q -o cat").count("authentication failure")
