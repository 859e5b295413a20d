"""The tests of exactly the ansible-core that a venv holds."""

import subprocess
import tempfile
from pathlib import Path

from harness import WORK, venv

# Some targets install these into a venv of their own.
WHEELS = ("pexpect==4.9.0", "passlib==1.7.4", "toml", "tomli")


def fetch(core: str) -> Path:
    """The directory for this version's results, with the sdist's tests in `test`."""
    python = venv(core) / "bin/python"
    version = subprocess.check_output([python, "-c", "import ansible.release as r; print(r.__version__)"], text=True)
    directory = WORK / "conformance" / version.strip()
    if not (directory / "test").exists():
        directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=directory) as scratch:
            download = ["download", "-q", "--no-deps", "--no-binary", "ansible-core", f"ansible-core=={directory.name}"]
            subprocess.run([python, "-m", "pip", *download], cwd=scratch, check=True)
            subprocess.run(["tar", "-xf", *Path(scratch).glob("*.tar.gz"), "--no-same-owner"], cwd=scratch, check=True)
            next(Path(scratch).glob("*/test")).rename(directory / "test")
    stamp = directory / "test/wheels" / f".{','.join(WHEELS)}"
    if not stamp.exists():
        subprocess.run([python, "-m", "pip", "download", "-q", "-d", stamp.parent, *WHEELS], check=True)
        stamp.touch()
    return directory
