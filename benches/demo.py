"""Run the site playbook under hopstack, and show the result and the time.

As root it runs on the lab. Anyone else gets a private sshd on loopback, and a playbook that needs no root.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import ROOT, Lab, read_calls, venv

from .loopback import private_sshd
from .setups import PLAYBOOKS


def show(title: str, argv: list[str | Path], env: dict[str, str], scratch: Path) -> str:
    """Run a playbook on this terminal, and return a line that sums it up."""
    log = scratch / "calls.jsonl"
    log.unlink(missing_ok=True)
    path = f"{venv('2.19')}/bin:{os.environ['PATH']}"
    ours = {"PATH": path, "LC_ALL": "C.UTF-8", "ANSIBLE_HOME": str(scratch), "HOPSTACK_CALL_LOG": str(log)}
    started = time.monotonic()
    if subprocess.call(argv, env={**os.environ, **ours, **env}, stdin=subprocess.DEVNULL, timeout=900):
        sys.exit(f"{title}: failed")
    seconds = time.monotonic() - started
    fast = [call.fast for call in read_calls(log) if call.kind == "module"]
    return f"{title}: {seconds:.1f} s" + (f", {sum(fast)} of {len(fast)} module calls on the fast path" if fast else "")


def on_lab(engine: str, scratch: Path) -> list[str]:
    lab = Lab(f"{Lab().name}-demo")
    argv: list[str | Path] = [ROOT / "tests/lab/play", engine, PLAYBOOKS / "site.yml"]
    try:
        lab.up(2, 3)
        runs = [show(title, argv, {"LAB_NAME": lab.name}, scratch) for title in ("First run", "Converged run")]
    finally:
        lab.down()
    return ["site.yml on 6 LXC containers behind 2 SSH hosts", *runs]


def on_loopback(engine: str, scratch: Path) -> list[str]:
    env = {"ANSIBLE_STRATEGY": "hopstack.core.linear"} if engine == "hopstack" else {}
    with private_sshd(scratch) as inventory:
        argv: list[str | Path] = ["ansible-playbook", "-i", inventory, "-e", f"top={scratch}/site"]
        run = show("One run", [*argv, PLAYBOOKS / "unprivileged.yml"], env, scratch)
    return [
        "unprivileged.yml through a private sshd on loopback",
        run,
        "Left out, as they need root: the lab's containers, become, users and services.",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="demo", description=__doc__)
    peer = "stock" if os.geteuid() else "mitogen"
    parser.add_argument("--engine", default="hopstack", choices=["hopstack", peer])
    engine = parser.parse_args().engine
    with tempfile.TemporaryDirectory(prefix="demo-") as scratch:
        print(*(on_loopback if os.geteuid() else on_lab)(engine, Path(scratch)), sep="\n")


if __name__ == "__main__":
    main()
