"""What the Makefile installs for the benchmark alone, at the versions that it pins."""

import subprocess
import sys
from functools import cache
from pathlib import Path

from harness import ROOT, WORK

MAKE = ("make", "--silent", "--no-print-directory", "-C", str(ROOT), f"HOPSTACK_WORK={WORK}")


@cache
def pinned(name: str) -> str:
    """The version of `kolla`, `debops` or `release`."""
    return subprocess.check_output([*MAKE, f"print-{name.upper()}"], text=True).strip()


@cache
def installed(name: str) -> Path:
    """Its directory, which is made on first use."""
    path = WORK / f"{name}-{pinned(name)}"
    subprocess.run([*MAKE, path / ".ready"], stdout=sys.stderr, check=True)
    return path
