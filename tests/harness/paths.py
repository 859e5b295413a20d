"""Where the checkout and the Makefile's venvs are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CASES = ROOT / "tests/cases"
WORK = Path(os.environ.get("HOPSTACK_WORK") or ROOT / ".work").resolve()
CORES = ("2.18", "2.19", "2.20", "2.21")
PINNED_CORES = ("2.18.0", "2.18.6", "2.19.0")


def venv(core: str) -> Path:
    path = WORK / f"venv-{core}"
    if not path.is_dir():
        raise FileNotFoundError(f"{path} is missing: run `make develop`")
    return path
