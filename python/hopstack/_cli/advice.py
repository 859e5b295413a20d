"""The fix for what is wrong with a host."""

from __future__ import annotations

import re

from .findings import Host

# The first pattern that matches the reason decides.
FIXES = {
    r"hopstack_enabled": "Remove hopstack_enabled: false from the host's variables, or from the settings.",
    r"KEEP_REMOTE_FILES": "Unset ANSIBLE_KEEP_REMOTE_FILES, or keep_remote_files in ansible.cfg.",
    r"does not know ansible-core": "Upgrade hopstack, or install an ansible-core that it knows.",
    r"through su\b": "Use sudo, or ansible-core 2.19 or later.",
    r"(Missing|Incorrect) \S+ password": "Give the password with -K or in ansible_become_password.",
    r"\bsudo:|sudoers": "Check ansible_become_user, and that sudoers lets the login user become it.",
    r"^ping failed.*python|did not start as Python": (
        "Install a Python that this ansible-core supports there, or point ansible_python_interpreter at one."
    ),
    r"host key": "Compare the key with the host's own, then put the right one in known_hosts.",
    r"permission denied|authenticat": "Check ansible_user, and its key or password.",
}


def fix(host: Host) -> str:
    if not host.hops and host.status == "unreachable":
        return "Correct the variable that the message names."
    for pattern, text in FIXES.items():
        if re.search(pattern, host.reason or "", re.IGNORECASE):
            return text
    broken = next((hop for hop in host.hops if hop.reached is False), None)
    if not broken:
        return "Run `ansible HOST -m ping -vvv` for the module's whole output."
    if broken.text.startswith("ssh "):
        return f"Check that {broken.host} is up and runs sshd, and its address and port. See `hopstack route HOST`."
    return f"Check that {broken.host} exists and is running. `hopstack route HOST` shows the variable that names it."
