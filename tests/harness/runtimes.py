"""Real container runtimes. They are installed on the one host of a lab of their own, and go down with it."""

import shlex
from pathlib import Path

from . import cluster
from .debs import download
from .lab import Lab
from .scenes import script

HOST = "infra1"
PACKAGES = {
    "docker": ["docker.io"],
    "podman": ["podman", "crun"],
    "lxd": ["lxd", "lxd-client"],
    "incus": ["--target-release=bookworm-backports", "incus-base"],
    "machinectl": ["systemd-container"],
    "buildah": ["buildah", "crun"],
    "kubectl": ["containerd", "openssl"],
}
# Overlays do not stack without end, so the runtimes keep their data on the one plain disk that the host has.
DATA = "/var/lib/lxc/data"
LXD = """
    mkdir -p {data}/{tool} /var/lib/{runtime} && mount --bind {data}/{tool} /var/lib/{runtime}
    systemctl start {runtime}
    {tool} storage create disk dir
    {tool} profile device add default root disk path=/ pool=disk
    {tool} profile set default security.privileged=true security.nesting=true
    {tool} profile set default raw.lxc='lxc.init.cmd = /bin/sleep infinity'
    printf 'architecture: %s\\ncreation_date: 1\\n' $(uname -m) >metadata.yaml
    tar czf metadata.tgz metadata.yaml
    {tool} image import metadata.tgz image.tar --alias base
    {tool} project create second -c features.images=false -c features.profiles=false
    {tool} launch base {runtime}-box
    {tool} launch base {runtime}-other --project second
"""
# Each starts a container named RUNTIME-box.
START = {
    "docker": """
        systemd-run -q --service-type=notify dockerd --data-root {data}/docker --iptables=false --bridge=none \\
            --exec-opt native.cgroupdriver=cgroupfs
        docker import image.tar base
        docker run -d --network none --name docker-box --hostname docker-box base sleep infinity
    """,
    "podman": """
        mkdir -p {data}/podman /var/lib/containers && mount --bind {data}/podman /var/lib/containers
        podman import image.tar base
        podman --cgroup-manager=cgroupfs run -d --cgroups=disabled --network none --ulimit nofile=1024:1024 \\
            --ulimit nproc=1024:1024 --name podman-box --hostname podman-box base sleep infinity
    """,
    "buildah": """
        mkdir -p {data}/podman /var/lib/containers /etc/containers
        mountpoint -q /var/lib/containers || mount --bind {data}/podman /var/lib/containers
        printf '#!/bin/sh\\nBUILDAH_ISOLATION=chroot exec /usr/bin/buildah "$@"\\n' >/usr/local/bin/buildah
        chmod +x /usr/local/bin/buildah
        buildah from --name buildah-box scratch
        buildah add buildah-box image.tar /
        buildah config --hostname buildah-box --env PATH=/usr/sbin:/usr/bin buildah-box
    """,
    "kubectl": cluster.START,
    "lxd": LXD.replace("{tool}", "lxc"),
    "incus": LXD.replace("{tool}", "incus"),
    "machinectl": """
        mkdir machinectl-box && tar xf image.tar -C machinectl-box
        systemd-run -q --service-type=notify systemd-nspawn --keep-unit -D {data}/machinectl-box sleep infinity
    """,
}
IMAGE = """
    mkdir -p {data} && cd {data}
    [ -e image.tar ] || tar cf image.tar -C /opt/base --exclude=./dev/* --exclude=./var/* --exclude=./usr/share/doc \\
        --exclude=./usr/share/locale --exclude=./usr/share/i18n --exclude=./usr/share/man .
"""


def start(lab: Lab, runtime: str) -> None:
    debs = download(runtime, PACKAGES[runtime])
    steps = f"""
        set -e
        [ ! -e /run/started-{runtime} ] || exit 0
        printf '#!/bin/sh\\nexit 101\\n' >/usr/sbin/policy-rc.d && chmod +x /usr/sbin/policy-rc.d
        DEBIAN_FRONTEND=noninteractive dpkg --force-unsafe-io -i {shlex.quote(str(debs))}/*.deb
        systemctl reload dbus
    """
    steps += (IMAGE + START[runtime]).format(data=DATA, runtime=runtime)
    lab.on(HOST, f"{steps}\ntouch /run/started-{runtime}", timeout=900)


def clients(lab: Lab, directory: Path) -> Path:
    """A directory for PATH, whose commands make the host's runtimes look local to the deployment host."""
    variables = "-v HOME=/root -v BUILDAH_ISOLATION=chroot"
    attach = f"lxc-attach --clear-env {variables} -P {shlex.quote(str(lab.dir / 'hosts'))} -n {HOST}"
    # The original podman plugin would look for a mount on the wrong machine. It is used to a refusal.
    no_mount = 'case " $* " in *" mount "*) exit 125;; esac'
    for tool in ("docker", "podman", "buildah", "kubectl", "lxc", "incus"):
        script(directory / tool, f'{no_mount}\nexec {attach} -- /usr/bin/{tool} "$@"')
    return directory
