"""What AWX runs jobs on: an execution node with podman, receptor and the image of examples/execution-environment.yml.

The node is the first host of a lab, and the deployment host is the control node.
"""

import json
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import runtimes, tools
from .lab import Lab
from .paths import ROOT
from .runtimes import DATA, HOST
from .scenes import ONE
from .waiting import wait_for

IMAGE = "localhost/hopstack-ee:latest"
PORT = 27199
# The lab has no cgroup controllers, and no network for containers.
CONTAINERS_CONF = """
[containers]
cgroups = "disabled"
netns = "host"
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
[engine]
cgroup_manager = "cgroupfs"
"""
# The lab's tree, with a pip that needs no network. ansible-builder's user 1000 must be free.
BASE_IMAGE = """
FROM localhost/base
COPY wheels /opt/wheels
ENV PIP_NO_INDEX=1 PIP_FIND_LINKS=/opt/wheels
RUN userdel deploy && python3 $(echo /opt/wheels/pip-*.whl)/pip install --break-system-packages pip
"""
WORK_TYPES = {
    # The worker is on the node, and the job tells it to start a container.
    "ansible-runner": {"command": "ansible-runner", "params": "worker"},
    # The worker is in the container, as in the pod of a container group.
    "pod": {"command": "podman", "params": f"run --rm -i {IMAGE} ansible-runner worker --private-data-dir=/runner"},
}


def data(lab: Lab) -> Path:
    """The node's DATA, as this machine sees it."""
    return lab.dir / "hosts" / HOST / "lxc/data"


def prepare(lab: Lab) -> None:
    """The lab must share DEBS and TOOLS. The node gets no `ansible-playbook`, so only the image can run a playbook."""
    venv = tools.venv_of("ansible-navigator")
    runtimes.start(lab, "podman")
    base, example = data(lab) / "base", data(lab) / "example"
    for directory in (base, example):
        shutil.rmtree(directory, ignore_errors=True)
    shutil.copytree(tools.image_wheels(), base / "wheels")
    (base / "Containerfile").write_text(BASE_IMAGE)
    (example / "wheels").mkdir(parents=True)
    shutil.copy(tools.wheel(), example / "wheels")
    shutil.copy(ROOT / "examples/execution-environment.yml", example)
    (data(lab) / "containers.conf").write_text(CONTAINERS_CONF)
    steps = f"""
        set -e
        cp {DATA}/containers.conf /etc/containers
        echo {venv}/lib/*/site-packages >$(python3 -c 'import site; print(site.getsitepackages()[0])')/tools.pth
        for name in ansible-builder ansible-navigator ansible-runner; do
            sed '1c#!/usr/bin/python3' {venv}/bin/$name >/usr/bin/$name && chmod +x /usr/bin/$name
        done
        export BUILDAH_ISOLATION=chroot
        podman build -t ee-base {DATA}/base >&2
        cd {DATA}/example && ansible-builder build -t hopstack-ee >&2
    """
    lab.on(HOST, steps, timeout=1200)


@contextmanager
def mesh(lab: Lab, directory: Path) -> Iterator[Path]:
    """Two receptors, of which that on the node is called `execution`. Yields the control node's socket."""
    receptor, socket = tools.receptor(), directory / "control.sock"
    execution = [
        {"node": {"id": "execution", "datadir": f"{DATA}/receptor"}},
        {"tcp-listener": {"bindaddr": ONE, "port": PORT}},
        {"control-service": {"service": "control"}},
        *({"work-command": {"worktype": name, **work}} for name, work in WORK_TYPES.items()),
    ]
    control = [
        {"node": {"id": "control", "datadir": str(directory / "receptor")}},
        {"tcp-peer": {"address": f"{ONE}:{PORT}"}},
        {"control-service": {"service": "control", "filename": str(socket)}},
    ]
    (data(lab) / "receptor.yml").write_text(json.dumps(execution))
    (directory / "receptor.yml").write_text(json.dumps(control))
    lab.on(HOST, f"systemd-run -q --collect -u receptor -E HOME=/root {receptor} -c {DATA}/receptor.yml")
    process = subprocess.Popen(lab.argv("run", receptor, "-c", directory / "receptor.yml"))
    try:
        ping = f"{tools.venv_of('ansible-navigator')}/bin/receptorctl --socket {socket} ping --count 1 execution"
        wait_for(lambda: "Reply from execution" in lab.on("localhost", ping, check=False), 60)
        yield socket
    finally:
        process.kill()
        process.wait(30)
        lab.on(HOST, "systemctl stop receptor")
