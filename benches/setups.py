"""What the rows need on their labs. Each function prepares a new lab, and yields what the runs are to be given."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import yaml
from harness import ROOT, Lab, wait_for

from .installed import installed

PLAYBOOKS = Path(__file__).resolve().parent / "workloads"


@dataclass(frozen=True)
class Setup:
    args: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    # Where the row's playbook is.
    directory: Path = PLAYBOOKS


@contextmanager
def nothing(lab: Lab) -> Iterator[Setup]:
    yield Setup()


@contextmanager
def cloud(lab: Lab) -> Iterator[Setup]:
    """OpenStack-Ansible's settings for facts."""
    groups = PLAYBOOKS / "cloud/groups.ini"
    env = {"ANSIBLE_GATHERING": "smart", "ANSIBLE_INJECT_FACT_VARS": "false", "ANSIBLE_CACHE_PLUGIN": "jsonfile"}
    yield Setup(["-i", str(groups)] if groups.exists() else [], env)


@contextmanager
def kolla(lab: Lab) -> Iterator[Setup]:
    """The arguments that `kolla-ansible genconfig` passes to ansible-playbook. The passwords are their own names."""
    package = installed("kolla")
    share, config = package / "share/kolla-ansible", lab.dir / "kolla"
    config.mkdir()
    # An operator fills in the groups above this one.
    service_groups = (share / "ansible/inventory/multinode").read_text().partition("[deployment]")[1:]
    (config / "groups.ini").write_text("".join([(PLAYBOOKS / "kolla/groups.ini").read_text(), *service_groups]))
    blanks = yaml.safe_load((share / "etc_examples/kolla/passwords.yml").read_text())
    passwords = {name: dict.fromkeys(blank, name) if blank else name for name, blank in blanks.items()}
    (config / "passwords.yml").write_text(json.dumps(passwords))
    variables = [f"@{PLAYBOOKS}/kolla/globals.yml", f"@{config}/passwords.yml", "kolla_action=config"]
    args = ["-i", f"{config}/groups.ini", *(f"--extra-vars={value}" for value in [*variables, f"CONFIG_DIR={config}"])]
    yield Setup(args, {"PYTHONPATH": str(package)}, share / "ansible")


@contextmanager
def debops(lab: Lab) -> Iterator[Setup]:
    """DebOps runs from its collection, without its own command."""
    for host in lab.hosts():
        # `core` updates apt's lists, and the lab has no route out.
        lab.on(host, ": >/etc/apt/sources.list")
    args = ["-i", f"{PLAYBOOKS}/debops/inventory.yml", "-e", f"secret={lab.dir}/secret"]
    yield Setup(args, {"PYTHONPATH": str(installed("debops") / "debops/_data/ansible/collections")})


@contextmanager
def nodes(lab: Lab) -> Iterator[Setup]:
    yield Setup(env={"INVENTORY": str(PLAYBOOKS / "hostvars-inventory")})


@contextmanager
def blob(lab: Lab) -> Iterator[Setup]:
    path = lab.dir / "blob"
    path.write_bytes(os.urandom(256 << 20))
    yield Setup(["-e", f"blob={path}"])


@contextmanager
def uncompressed(lab: Lab) -> Iterator[Setup]:
    """Mitogen and OpenStack-Ansible each turn SSH's compression on, which is slow on random bytes."""
    ssh_args = "-o ControlMaster=auto -o ControlPersist=300 -o UserKnownHostsFile=/dev/null"
    with blob(lab) as setup:
        yield Setup([*setup.args, "-e", json.dumps({"mitogen_ssh_compression": False, "ansible_ssh_args": ssh_args})])


@contextmanager
def ballast(lab: Lab) -> Iterator[Setup]:
    """Mostly long strings: the same bulk in small values would take longer to load than the play takes to run."""
    endpoints = {f"endpoint_{n}": {"port": 5000 + n, "ca_bundle": os.urandom(20_000).hex()} for n in range(20)}
    path = lab.dir / "ballast.json"
    path.write_text(json.dumps({f"catalog_{n}": endpoints for n in range(200)}))
    yield Setup(["-e", f"@{path}"])


@contextmanager
def latency(lab: Lab) -> Iterator[Setup]:
    """Put the hosts 50 ms away, and keep to one container."""
    for inventory in lab.dir.glob("inventory*.ini"):
        inventory.write_text(inventory.read_text().replace("10.213.0.", "127.0.1."))
    delay = subprocess.Popen(lab.argv("run", sys.executable, ROOT / "tests/lab/delay", 50))
    try:
        wait_for(lambda: "127.0.1.12:22" in lab.on("localhost", "ss -Hltn"), 30)
        yield Setup(["--limit", "infra1-svc1"])
    finally:
        delay.kill()
        delay.wait()
