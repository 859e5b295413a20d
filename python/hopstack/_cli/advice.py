"""The fix for what is wrong with a host."""

from __future__ import annotations

from hopstack import _core
from hopstack._connection import reasons
from hopstack._connection.target import Target

from .findings import Host

CHECK_BECOME = "Check ansible_become_user, and that sudoers lets the login user become it."
FIXES: dict[type, str] = {
    _core.PasswordRefused: "Give the password with -K or in ansible_become_password.",
    _core.BecomeRefused: CHECK_BECOME,
    _core.HostKeyRefused: "Compare the key with the host's own, then put the right one in known_hosts.",
    _core.LoginRefused: "Check ansible_user, and its key or password.",
}


def fix(host: Host, target: Target | None, printed: str) -> str:
    """`printed` is what the target said when `ping` failed there."""
    if not target or (not host.hops and host.status == "unreachable"):
        return "Correct the variable that the message names."
    if known := FIXES.get(type(target.fault)):
        return known
    if "sudo:" in printed or "sudoers" in printed:
        return CHECK_BECOME
    if "python" in printed.lower():
        return reasons.INSTALL_PYTHON
    if target.reason and target.reason.fix:
        return target.reason.fix
    broken = next((hop for hop in host.hops if hop.reached is False), None)
    if not broken:
        return "Run `ansible HOST -m ping -vvv` for the module's whole output."
    if broken.text.startswith("ssh "):
        return f"Check that {broken.host} is up and runs sshd, and its address and port. See `hopstack route HOST`."
    return f"Check that {broken.host} exists and is running. `hopstack route HOST` shows the variable that names it."
