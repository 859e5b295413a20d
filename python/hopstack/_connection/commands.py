"""Recognises the commands that Ansible's shell and become plugins have just built, so that none has to be parsed."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from typing import Any, NamedTuple

WATCHED = ("build_module_command", "mkdtemp", "expand_user", "chmod", "remove")


class Built(NamedTuple):
    """One call of a plugin's method, and the command that it returned."""

    method: str
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    command: str


class Recorder:
    def __init__(self, shell: Any) -> None:
        self._last: dict[str, Built] = {}
        for method in WATCHED:
            self.watch(shell, method, "module" if method == "build_module_command" else "shell")

    def watch(self, plugin: Any, method: str, slot: str) -> None:
        """Shadows the method on this one instance."""
        build: Callable[..., str] = getattr(plugin, method)

        def record(*arguments: Any, **keywords: Any) -> str:
            command = build(*arguments, **keywords)
            self._last[slot] = Built(method, arguments, keywords, command)
            return command

        setattr(plugin, method, record)

    def take(self, slot: str, command: str) -> Built | None:
        """What was last built, if `command` is that and no more than what an action puts around it."""
        # Without pipelining, other commands run between the building of a module's and its turn.
        built = self._last.get(slot) if slot == "module" else self._last.pop(slot, None)
        if built is None:
            return None
        # Actions strip the command of a module, and no other.
        bare = built.command.strip() if built.method == "build_module_command" else built.command
        for text in (f"{bare} && sleep 0", bare):
            if command == text or command.endswith(f" -c {shlex.quote(text)}"):
                self._last.pop(slot, None)
                return built
        return None
