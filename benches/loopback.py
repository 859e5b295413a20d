"""An sshd on loopback that needs no root, and lets in only the user who started it."""

import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import wait_for


@contextmanager
def private_sshd(scratch: Path) -> Iterator[Path]:
    """Yield an inventory of three hosts, all of which are this sshd."""
    sshd = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin") or sys.exit("Install openssh-server first.")
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", scratch / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (scratch / "known_hosts").write_text(f"[127.0.0.1]:{port} {(scratch / 'host.pub').read_text()}")
    (scratch / "sshd_config").write_text(f"""
        ListenAddress 127.0.0.1:{port}
        HostKey {scratch}/host
        PidFile {scratch}/sshd.pid
        AuthorizedKeysFile {scratch}/user.pub
        AuthenticationMethods publickey
        StrictModes no
        Subsystem sftp internal-sftp
    """)
    (scratch / "inventory.ini").write_text(f"""
        node[1:3]
        [all:vars]
        ansible_host=127.0.0.1
        ansible_port={port}
        ansible_ssh_private_key_file={scratch}/user
        ansible_ssh_common_args=-F /dev/null -o IdentitiesOnly=yes -o UserKnownHostsFile={scratch}/known_hosts
        ansible_python_interpreter={sys.executable}
        ansible_remote_tmp={scratch}/remote
    """)
    server = subprocess.Popen([sshd, "-D", "-f", scratch / "sshd_config", "-E", scratch / "sshd.log"])
    try:
        wait_for((scratch / "sshd.pid").exists)
        yield scratch / "inventory.ini"
    finally:
        server.terminate()
        server.wait(10)
