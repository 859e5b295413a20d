"""Answers the broker's questions about a become hop (`src/hop/launch.rs`) with Ansible's become plugin."""

from __future__ import annotations

import hashlib
import os
import re
import shlex
from collections import defaultdict
from typing import TYPE_CHECKING, Any

from ansible import constants as C
from ansible.utils.display import Display

from hopstack import _core
from hopstack._compat import plugins

if TYPE_CHECKING:
    from hopstack._protocol import Escalation

# The stock plugin adds this to the connection's timeout.
PROMPT_GRACE = 2
# One word in which a shell expands nothing. It may be quoted already, as stock Ansible needs for `'#1000'`.
LITERAL = re.compile(r"""([\w@%+=:,./-]|\\.|'[^']*'|"[^"$`]*")*""")
LISTING = " listing"
NO_PROMPT_FLAG = re.compile(r"(^|\s)(--non-interactive|-[A-Za-z]*n)")
TIME_FLAG = re.compile(r"(^|\s)(--command-timeout|-[A-Za-z]*T)")
SHELL_FLAG = re.compile(r"(^|\s)(--login|--shell|-[A-Za-z]*[is])")


def expands_variables(plugin: Any) -> bool:
    """`sudo -i` and `sudo -s` let the user's shell expand every `$name` in the command, quoted or not."""
    words = "{become_exe} {become_flags}".format_map(defaultdict(str, plugins.options(plugin)))
    return plugin.name in ("sudo", "community.general.dzdo") and bool(SHELL_FLAG.search(words))


def _without_dollars(script: str) -> str:
    """The same script, for a shell that would expand its variables on the way, or refuse them if it is tcsh or fish."""
    spelled = re.sub(r"""[$`\\'"%!\n]""", lambda found: f"\\{ord(found[0]):03o}", script)
    return f"""eval "`printf '{spelled}'`\""""


def never_asks(plugin: Any) -> bool:
    """`sudo -n` refuses at once, and counts no wrong password."""
    flags = str(plugins.options(plugin).get("become_flags"))
    return plugin.name == "sudo" and not plugin.prompt and bool(NO_PROMPT_FLAG.search(flags))


def _program(sudo: Any) -> str:
    return str(plugins.options(sudo).get("become_exe") or "sudo")


def _rules(sudo: Any) -> str:
    """Shell text that gives what sudoers says of the user. The prompt is that of the command which has just run."""
    if TIME_FLAG.search(str(plugins.options(sudo).get("become_flags"))):
        return "TIMEOUT="
    flags = f"-S -p {shlex.quote(sudo.prompt)} -l" if sudo.prompt else "-n -l 2>/dev/null"
    return f"$({_program(sudo)} {flags})"


class Escalations:
    def __init__(self, shell: Any) -> None:
        self.timeout = 10
        self._shell = shell
        self._plugins: dict[str, Any] = {}
        self._for_tasks: set[str] = set()
        self._prompts: list[bytes] = []

    def describe(self, plugin: Any, is_for_task: bool = False) -> Escalation:
        """The hop for a plugin whose options are set. Equal options give an equal hop, and so share an agent.

        A hop that `is_for_task` runs the task's own command, and no agent.
        """
        options = [(name, value and str(value)) for name, value in plugins.options(plugin).items()]
        identity = hashlib.sha256(ascii((plugins.path(plugin), self._shell.executable, options)).encode()).hexdigest()
        if is_for_task and expands_variables(plugin):
            identity += " for a task"
            self._for_tasks.add(identity)
        self._plugins[identity] = self._plugins[identity + LISTING] = plugin
        is_plain_sudo = plugin.name == "sudo" and os.path.basename(_program(plugin)) == "sudo"
        return {
            "id": identity,
            "listing": identity + LISTING if is_plain_sudo else None,
            "method": plugin.name,
            "user": str(plugins.options(plugin).get("become_user") or "root"),
            # sudo can read a password from a pipe. Most others insist on a terminal.
            "needs_terminal": bool(
                plugin.require_tty or (plugin.name != "sudo" and plugins.options(plugin).get("become_pass"))
            ),
            "timeout": self.timeout + PROMPT_GRACE,
        }

    def command(self, identity: str, script: bytes) -> bytes:
        plugin = self._plugins[identity]
        text = os.fsdecode(script)
        if identity.endswith(LISTING):
            return os.fsencode(f"HOPSTACK_RULES={_rules(plugin)} /bin/sh -c {shlex.quote(text)}")
        if identity not in self._for_tasks and expands_variables(plugin):
            text = _without_dollars(text)
        # Some plugins run what they are given without a shell, and a user's shell may be any.
        wrapped = shlex.join(["/bin/sh", "-c", text])
        options = plugins.options(plugin)
        # The shell would drop the spaces around it.
        user = str(options.get("become_user") or "").strip()
        if user.startswith("-"):
            raise _core.Failed(f"become_user is {user}, which {plugin.name} could take for an option")
        given = dict(options)
        # Plugins put the user's name in their command as it is.
        if user:
            options["become_user"] = user if LITERAL.fullmatch(user) else self._shell.quote(user)
        try:
            command = type(plugin).build_become_command(plugin, wrapped, self._shell)
        finally:
            options.update(given)
        if isinstance(plugin.prompt, str) and plugins.random_key(plugin) in plugin.prompt:
            self._prompts.append(plugin.prompt.encode())
        return os.fsencode(command)

    def prompt(self, identity: str, printed: bytes, unfinished: list[bytes], answered: bool) -> bytes | None:
        """The password, if it is being asked for. Only an unfinished line is a prompt, so a banner draws out none."""
        plugin = self._plugins[identity]
        asked = plugin.expect_prompt() and any(self._is_prompt(plugin, line.strip()) for line in unfinished)
        if answered and (asked or plugin.check_incorrect_password(printed)):
            raise _core.PasswordRefused(f"Incorrect {plugin.name} password")
        if asked:
            return os.fsencode(str(plugin.get_option("become_pass")))
        if plugin.check_missing_password(printed):
            raise _core.PasswordRefused(f"Missing {plugin.name} password")
        return None

    def notice(self, text: str) -> None:
        """Tells the user of a hop. A warning would become part of the task's result."""
        Display().display(f"hopstack: {text}", color=C.COLOR_WARN, stderr=True)

    def _is_prompt(self, plugin: Any, line: bytes) -> bool:
        # A prompt that holds the plugin's random key is one wherever it stands: sudo-rs puts text around it.
        return bool(line) and (any(prompt in line for prompt in self._prompts) or plugin.check_password_prompt(line))
