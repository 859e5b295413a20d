"""Where the checkout and the Makefile's venvs are."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CASES = ROOT / "tests/cases"
WORK = Path(os.environ.get("HOPSTACK_WORK") or ROOT / ".work").resolve()
# As in the Makefile.
CORES = ("2.16", "2.17", "2.18", "2.19", "2.20", "2.21", "2.22")
OLDEST, NEWEST = CORES[0], CORES[-1]
USUAL_CORES = (OLDEST, "2.19", NEWEST)
PINNED_CORES = (*(f"{core}.0" for core in CORES), "2.17.5", "2.17.11", "2.18.6", "2.19.6")
# The venv that `make record` and `make test-core` have the tests run on, whichever they ask for.
STAND_IN = os.environ.get("HOPSTACK_TEST_VENV")


def release(directory: str) -> str:
    """Of a venv's ansible-core."""
    [installed] = Path(directory).glob("lib/*/site-packages/ansible_core-*.dist-info")
    return installed.stem.partition("-")[2]


def series(directory: str) -> str:
    """The one of CORES that is nearest to a venv's ansible-core."""
    return min(".".join(release(directory).split(".")[:2]), NEWEST)


def python(version: str) -> str:
    """It is installed if the machine lacks it."""
    return subprocess.check_output([ROOT / "tools/python", version], text=True).strip()


def venv(core: str) -> Path:
    path = Path(STAND_IN or WORK / f"venv-{core}")
    if not path.is_dir():
        raise FileNotFoundError(f"{path} is missing: run `make develop`")
    return path
