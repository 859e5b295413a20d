"""Runs of any program of a venv on the lab's deployment host, with no settings but the lab's."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from .lab import Lab
from .paths import WORK, venv


class Programs:
    def __init__(self, lab: Lab, directory: Path) -> None:
        self.lab, self.dir = lab, directory

    def options(self, core: str | Path = "2.19", env: Mapping[str, object] | None = None) -> dict:
        """For `subprocess`. `core` may be the path of a venv, and a variable that is None is unset."""
        settings = {
            **{name: value for name, value in os.environ.items() if not name.startswith(("ANSIBLE_", "SSH_AUTH"))},
            "PATH": f"{core if isinstance(core, Path) else venv(core)}/bin:{os.environ['PATH']}",
            "LC_ALL": "C.UTF-8",
            "ANSIBLE_HOME": self.dir / "ansible",
            "ANSIBLE_COLLECTIONS_PATH": WORK / "collections",
            "ANSIBLE_INVENTORY": self.lab.inventory,
            "ANSIBLE_HOST_KEY_CHECKING": "false",
            "ANSIBLE_SSH_ARGS": "-o ControlMaster=auto -o ControlPersist=60 -o UserKnownHostsFile=/dev/null",
            "ANSIBLE_STRATEGY": "hopstack.core.linear",
            **(env or {}),
        }
        return {"env": {name: str(value) for name, value in settings.items() if value is not None}, "cwd": self.dir}

    def run(self, *argv, expect=0, input=b"", timeout=120, **options) -> subprocess.CompletedProcess:
        command = self.lab.argv("run", *argv)
        done = subprocess.run(
            command, input=input, capture_output=True, timeout=timeout, check=False, **self.options(**options)
        )
        assert done.returncode == expect, (done.stdout + done.stderr).decode(errors="replace")
        return done

    def output(self, *argv, **options) -> str:
        return self.run(*argv, **options).stdout.decode()

    def write(self, name: str, text: str) -> Path:
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path
