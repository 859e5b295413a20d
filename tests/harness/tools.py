"""Programs that run Ansible, and receptor. Each is installed under the work directory on first use."""

import fcntl
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

from .paths import WORK

TOOLS = WORK / "tools"
CORE = "ansible-core==2.19.*"
REQUIREMENTS = {
    "kolla-ansible": ("kolla-ansible==21.3.0",),
    "molecule": ("molecule==26.10.0",),
    "ansible-navigator": ("ansible-navigator==26.10.0", "ansible-builder==3.2.0", "receptorctl==1.5.5"),
}
# What ansible-builder installs in examples/execution-environment.yml.
IN_THE_IMAGE = (CORE, "ansible-runner", "bindep", "dumb-init==1.2.5", "packaging", "pip", "pyyaml")
# Debian 12 has no receptor. That of Debian 13 runs on it.
RECEPTOR_SOURCE = (
    "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian trixie main"
)


def wheel() -> Path:
    found = list(WORK.glob("wheel/*.whl"))
    assert len(found) == 1, f"{WORK}/wheel should hold one wheel: run `make wheel`"
    return found[0]


def new_venv(directory: Path) -> None:
    _run(sys.executable, "-m", "venv", "--clear", "--without-pip", directory)


def install(venv: Path, *words: object) -> None:
    _run(sys.executable, "-m", "pip", "-q", "--python", venv / "bin/python", "install", "--no-compile", *words)


@cache
def venv_of(program: str) -> Path:
    """A venv with that program and the current wheel."""
    requirements = (CORE, *REQUIREMENTS[program])

    def make(directory: Path) -> None:
        new_venv(directory)
        install(directory, *requirements)

    directory = _once(program, requirements, make)
    install(directory, "--no-deps", "--no-index", "--force-reinstall", wheel())
    return directory


def image_wheels() -> Path:
    """A directory from which pip can serve the image's build, as the lab has no route out."""
    download = (sys.executable, "-m", "pip", "-q", "download", *IN_THE_IMAGE)
    return _once("wheels", IN_THE_IMAGE, lambda directory: _run(*download, "-d", directory))


def receptor() -> Path:
    def make(directory: Path) -> None:
        state, sources = directory / "apt", directory / "sources.list"
        (state / "partial").mkdir(parents=True)
        sources.write_text(RECEPTOR_SOURCE + "\n")
        options = {"Etc::SourceList": sources, "Etc::SourceParts": "-", "State::Lists": state, "Cache": state}
        apt = ["apt-get", "-qq", *(f"-oDir::{option}={value}" for option, value in options.items())]
        _run(*apt, "update")
        _run(*apt, "download", "receptor", cwd=directory)
        _run("dpkg-deb", "-x", *directory.glob("*.deb"), directory)
        shutil.rmtree(state)

    return _once("receptor", RECEPTOR_SOURCE, make) / "usr/bin/receptor"


def _once(name: str, recipe: object, make: Callable[[Path], None]) -> Path:
    """The directory is made again when its recipe changes."""
    directory = TOOLS / name
    stamp = directory / ".ready"
    TOOLS.mkdir(exist_ok=True)
    with (TOOLS / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != repr(recipe):
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
            make(directory)
            stamp.write_text(repr(recipe))
    return directory


def _run(*argv: object, cwd: Path = WORK) -> None:
    subprocess.run(list(map(str, argv)), cwd=cwd, check=True, timeout=1200)
