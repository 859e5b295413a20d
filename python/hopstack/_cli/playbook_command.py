"""Whether the `ansible-playbook` on `PATH` can load hopstack. It may be a wrapper, or belong to another Python."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile

from .findings import Problem

TIME_LIMIT = 120
# Listing a play's hosts renders them, which here loads our connection. It runs no task and no callback.
SETTING = "lookup('ansible.builtin.config', 'enabled', plugin_type='connection', plugin_name='hopstack.core.ssh')"
LOADING = "{{ " + SETTING + " | ternary('localhost', 'localhost') }}"


def _run(*argv: str) -> subprocess.CompletedProcess[str]:
    """Without a terminal, on which it could ask for a password."""
    return subprocess.run(
        argv,
        env={**os.environ, "ANSIBLE_ASK_VAULT_PASS": "false", "ANSIBLE_NOCOLOR": "true"},
        input="",
        capture_output=True,
        errors="replace",
        start_new_session=True,
        timeout=TIME_LIMIT,
        check=False,
    )


def _complaint(command: str, hosts: str) -> str | None:
    with tempfile.NamedTemporaryFile("w", suffix=".yml") as playbook:
        print(json.dumps([{"hosts": hosts}]), file=playbook, flush=True)
        done = _run(command, "--inventory=localhost,", "--list-hosts", playbook.name)
    lines = done.stderr.strip().splitlines() or [f"it exits with {done.returncode}"]
    return next((line for line in lines if "ERROR" in line), lines[-1]) if done.returncode else None


def check() -> Problem | None:
    reorder = f"put {os.path.dirname(sys.executable)} first on PATH."
    if not (command := shutil.which("ansible-playbook")):
        return Problem("warning", "there is no ansible-playbook on PATH", f"Use its whole path, or {reorder}")
    try:
        complaint = _complaint(command, LOADING)
        # Such as a wrapper that adds a vaulted file.
        if complaint and _complaint(command, "localhost") and not _run(command, "--version").returncode:
            fix = "Run a playbook with it to see that it loads hopstack."
            return Problem("warning", f"{command} could not be tried: {complaint}", fix)
    except (OSError, subprocess.TimeoutExpired) as error:
        complaint = str(error)
    fix = f"Install hopstack with the Python that `ansible-playbook --version` names, or {reorder}"
    return Problem("error", f"{command} cannot load hopstack: {complaint}", fix) if complaint else None
