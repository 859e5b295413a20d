"""Why a module leaves the fast path. The text goes to the call log, and the fix to `hopstack doctor`."""

from __future__ import annotations

from typing import NamedTuple


class Reason(NamedTuple):
    text: str
    fix: str | None = None


DISABLED = Reason(
    "hopstack_enabled is false", "Remove hopstack_enabled: false from the host's variables, or from the settings."
)
KEEPS_FILES = Reason(
    "ANSIBLE_KEEP_REMOTE_FILES is set", "Unset ANSIBLE_KEEP_REMOTE_FILES, or keep_remote_files in ansible.cfg."
)
SU = Reason("this ansible-core does not pipeline modules through su", "Use sudo, or ansible-core 2.19 or later.")
ASYNC = Reason("an async job runs in an interpreter of its own")
EXPANDED = Reason("with these become_flags, the user's shell expands the `$` in the task's environment")
OWN_BECOME = Reason(
    "sudo takes Ansible's own command, and not the one that starts an agent", "Let sudoers allow any use of /bin/sh."
)
OTHER_SHELL = Reason(
    "the shell that runs each module is not plain sh or bash", "Remove ansible_shell_executable, or set it to /bin/sh."
)
NOT_PYTHON = Reason("the module is not a new-style Python module")
INSTALL_PYTHON = "Install a Python that this ansible-core supports there, or point ansible_python_interpreter at one."
ALLOW_SHELL = "Give ansible_user a login that runs any /bin/sh command and passes its input and output on as they are."
RESTORE_SPEEDUP = "Upgrade hopstack, or install a release of ansible-core that it has checked."
GIVE_PASSWORD = "Give the right password with -K or in ansible_become_password."
CHECK_BECOME = "Check ansible_become_user and ansible_become_method, and that the login may become that user."
