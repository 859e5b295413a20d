"""A real Ironic with fake hardware on the loopback of a lab's deployment host, and a venv with the SDK."""

import fcntl
import json
import os
import signal
import sqlite3
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from .lab import Lab
from .paths import WORK, python
from .waiting import wait_for

ENDPOINT = "http://127.0.0.1:6385"
CONFIG = """
[DEFAULT]
auth_strategy = noauth
rpc_transport = none
my_ip = 127.0.0.1
enabled_hardware_types = fake-hardware
enabled_boot_interfaces = fake
enabled_deploy_interfaces = fake
enabled_management_interfaces = fake
enabled_power_interfaces = fake
enabled_network_interfaces = noop
default_network_interface = noop
enabled_vendor_interfaces = no-vendor
enabled_console_interfaces = no-console
enabled_inspect_interfaces = no-inspect
enabled_raid_interfaces = no-raid
enabled_bios_interfaces = no-bios
[api]
host_ip = 127.0.0.1
[json_rpc]
host_ip = 127.0.0.1
[dhcp]
dhcp_provider = none
[conductor]
automated_clean = false
[database]
connection = sqlite:///ironic.sqlite
[oslo_concurrency]
lock_path = .
"""
REQUEST = """
import sys, urllib.request as web
method, url, body = sys.argv[1:]
headers = {"Content-Type": "application/json", "X-OpenStack-Ironic-API-Version": "1.80"}
request = web.Request(url, body.encode() or None, headers, method=method)
print(web.build_opener(web.ProxyHandler({})).open(request, timeout=60).read().decode() or "null")
"""


def installed(name: str, requirement: str) -> Path:
    """The bin directory of a venv with this requirement, made on first use. Ironic needs Python 3.12."""
    path = WORK / name
    with (WORK / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (path / ".ready").exists():
            subprocess.run([python("3.12"), "-m", "venv", path], check=True, timeout=300)
            subprocess.run([path / "bin/pip", "install", "-q", requirement], check=True, timeout=1800)
            (path / ".ready").touch()
    return path / "bin"


class Ironic:
    def __init__(self, lab: Lab, directory: Path) -> None:
        self.lab, self.dir = lab, directory
        # The openstack.cloud of ansible 12 fails with later SDKs.
        self.python = installed("openstacksdk", "openstacksdk==4.4.*") / "python"

    @property
    def variables(self) -> dict[str, Any]:
        cloud = {"auth_type": "none", "auth": {"endpoint": ENDPOINT}}
        return {"ansible_python_interpreter": str(self.python), "ironic_login": cloud}

    def request(self, method: str, path: str, body: object = None) -> Any:
        """The decoded answer. Raises CalledProcessError on any failure."""
        arguments = method, f"{ENDPOINT}/v1/{path}", json.dumps(body) if body else ""
        argv = self.lab.argv("run", self.python, "-c", REQUEST, *arguments)
        return json.loads(subprocess.run(argv, capture_output=True, check=True, timeout=120).stdout)

    def state(self, node: str) -> str:
        return str(self.request("GET", f"nodes/{node}")["provision_state"])

    def enroll(self, node: str, manage: bool = True) -> None:
        self.request("POST", "nodes", {"name": node, "driver": "fake-hardware"})
        if manage:
            self.request("PUT", f"nodes/{node}/states/provision", {"target": "manage"})
            wait_for(lambda: self.state(node) == "manageable", 120)

    def reserve(self, node: str, holder: str | None) -> None:
        """Takes or releases the node's lock, as a conductor does. Fake hardware never holds one for long."""
        with closing(sqlite3.connect(self.dir / "ironic.sqlite", timeout=60)) as database, database:
            database.execute("UPDATE nodes SET reservation = ? WHERE name = ?", (holder, node))

    def is_ready(self) -> bool:
        if not self.lab.on("localhost", "ss -Hltn sport = :6385"):
            return False
        return bool(self.request("GET", "drivers")["drivers"])


@contextmanager
def running(lab: Lab) -> Iterator[Ironic]:
    programs = installed("ironic", "ironic==39.*")
    with tempfile.TemporaryDirectory(dir=lab.dir) as directory, Path(directory, "log").open("wb") as log:
        ironic = Ironic(lab, Path(directory))
        Path(directory, "ironic.conf").write_text(CONFIG)
        options: dict[str, Any] = {"cwd": directory, "stdout": log, "stderr": log}
        create = lab.argv("run", programs / "ironic-dbsync", "--config-file", "ironic.conf", "create_schema")
        subprocess.run(create, check=True, timeout=600, **options)
        serve = lab.argv("run", programs / "ironic", "--config-file", "ironic.conf")
        with subprocess.Popen(serve, start_new_session=True, **options) as server:
            try:
                wait_for(lambda: server.poll() is not None or ironic.is_ready(), 600)
                assert server.poll() is None, Path(log.name).read_text()
                yield ironic
            finally:
                if server.poll() is None:
                    os.killpg(server.pid, signal.SIGKILL)
