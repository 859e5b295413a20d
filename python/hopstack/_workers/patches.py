"""The one way in which hopstack changes Ansible: each change is recorded, and undone when the play ends."""

from __future__ import annotations

import inspect
import types
from collections.abc import Callable
from typing import Any

from ansible.utils.display import Display

Wrapper = Callable[[Any], Any]
_INHERITED = object()


def _note_skipped(name: str) -> None:
    Display().vvv(f"hopstack does not speed up {name}, which differs in this version of ansible-core")


class Patches:
    def __init__(self) -> None:
        self._undo: list[Callable[[], object]] = []

    def wrap(self, owner: Any, name: str, wrapper: Wrapper, *parameters: str) -> None:
        """Replaces `owner.name` with `wrapper(original)`, if the original still begins with these parameters."""
        original = getattr(owner, name)
        if parameters and tuple(inspect.signature(original).parameters)[: len(parameters)] != parameters:
            _note_skipped(name)
        else:
            self.add(owner, name, wrapper(original))

    def replace(self, owner: Any, name: str, wrapper: Wrapper, names: tuple[str, ...]) -> None:
        """As `wrap`, for a wrapper that does part of the original's work: its code must still use just these names."""
        if set(getattr(owner, name).__code__.co_names) == set(names):
            self.wrap(owner, name, wrapper)
        else:
            _note_skipped(name)

    def override(self, owner: Any, name: str, **members: Any) -> None:
        """Gives `owner` its own version of a module that it has imported as `name`."""
        self.add(owner, name, types.SimpleNamespace(**vars(getattr(owner, name)) | members))

    def add(self, owner: Any, name: str, value: Any) -> None:
        original = vars(owner).get(name, _INHERITED)
        self._undo.append(lambda: delattr(owner, name) if original is _INHERITED else setattr(owner, name, original))
        setattr(owner, name, value)

    def enter(self, table: dict[Any, Any], key: Any, value: Any) -> None:
        """Adds an entry, unless there is one."""
        if key not in table:
            self._undo.append(lambda: table.pop(key, None))
            table[key] = value

    def after(self, owner: Any, name: str, observer: Callable[..., None]) -> None:
        """Calls `observer` with the arguments of each call, once the original has returned."""

        def wrapper(original: Callable[..., Any]) -> Callable[..., Any]:
            def observed(*args: Any, **kwargs: Any) -> Any:
                result = original(*args, **kwargs)
                observer(*args, **kwargs)
                return result

            return observed

        self.wrap(owner, name, wrapper)

    def undo(self) -> None:
        while self._undo:
            self._undo.pop()()
