"""Debian packages that a test needs. apt gets a state of its own, so this machine is left as it is."""

import fcntl
import subprocess
from pathlib import Path

from .lab import SCRIPTS
from .paths import WORK

DEBS = WORK / "debs"
SOURCES = """\
deb [signed-by={keys}] http://deb.debian.org/debian bookworm main
deb [signed-by={keys}] http://deb.debian.org/debian bookworm-backports main
"""


def base_tree() -> Path:
    return Path(subprocess.check_output([SCRIPTS / "base"], text=True).strip())


def download(name: str, packages: list[str]) -> Path:
    """A directory with these packages, and those of their dependencies that the lab's base tree lacks."""
    debs, state = DEBS / name, DEBS / "apt"
    base = base_tree()
    stamp = debs / base.name
    if stamp.exists():
        return debs
    for directory in (debs, state):
        (directory / "partial").mkdir(parents=True, exist_ok=True)
    options = {
        "Etc::SourceList": DEBS / "sources.list",
        "Etc::SourceParts": "-",
        "State::Lists": state,
        "State::status": f"{base}/root/var/lib/dpkg/status",
        "Cache": DEBS,
        "Cache::archives": debs,
    }
    apt = ["apt-get", "-qq", *(f"-oDir::{option}={value}" for option, value in options.items())]
    with (DEBS / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        (DEBS / "sources.list").write_text(SOURCES.format(keys="/usr/share/keyrings/debian-archive-keyring.gpg"))
        subprocess.run([*apt, "update"], check=True, timeout=600)
        install = ["install", "--download-only", "--no-install-recommends", *packages]
        subprocess.run([*apt, *install], check=True, timeout=1200)
    stamp.touch()
    return debs
