"""The fix for what is wrong with a host."""

from __future__ import annotations

from hopstack import _core
from hopstack._connection import reasons
from hopstack._connection.target import Target

from .findings import Host, Problem

FIXES: dict[type, str] = {
    _core.PasswordRefused: reasons.GIVE_PASSWORD,
    _core.HostKeyRefused: "Compare the key with the host's own, then put the right one in known_hosts.",
    _core.LoginRefused: "Check ansible_user, and its key or password.",
}


def problem(host: Host, reason: str, target: Target | None, printed: str) -> Problem:
    """`printed` is what the target said when `ping` failed there."""
    if host.status == "slow":
        return Problem("warning", reason, _fix(host, target, printed))
    # The error of an attach or become hop ends with what to check.
    message, _, check = reason.rpartition(". Check ")
    if message and not printed:
        return Problem("error", message, f"Check {check}.")
    return Problem("error", reason, _fix(host, target, printed))


def _fix(host: Host, target: Target | None, printed: str) -> str:
    if not target and "become" in str(host.reason):
        return reasons.CHECK_BECOME
    if not target or (not host.hops and host.status == "unreachable"):
        return "Correct the variable that the message names."
    if known := FIXES.get(type(target.fault)):
        return known
    if "sudo:" in printed or "sudoers" in printed:
        return reasons.CHECK_BECOME
    if "python" in printed.lower():
        return reasons.INSTALL_PYTHON
    if target.reason and target.reason.fix:
        return target.reason.fix
    broken = next((hop for hop in host.hops if hop.reached is False), None)
    if not broken:
        return "Check ansible_python_interpreter. `ansible HOST -m ping -vvv` shows the module's whole output."
    if broken.text.startswith("ssh "):
        return f"Check that {broken.host} is up and runs sshd, and the variables that the message names."
    return f"Check that {broken.host} exists and is running. `hopstack route HOST` shows the variable that names it."
