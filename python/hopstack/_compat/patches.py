"""The one way in which hopstack changes Ansible: each change is recorded, and undone when the play ends."""

from __future__ import annotations

import types
from collections.abc import Callable
from typing import Any

Wrapper = Callable[[Any], Any]
_INHERITED = object()


class Patches:
    def __init__(self) -> None:
        self._undo: list[Callable[[], object]] = []

    def wrap(self, owner: Any, name: str, wrapper: Wrapper) -> None:
        """Replaces `owner.name` with `wrapper(original)`."""
        self.add(owner, name, wrapper(getattr(owner, name)))

    def override(self, owner: Any, name: str, **members: Any) -> None:
        """Gives `owner` its own version of a module that it has imported as `name`."""
        self.add(owner, name, types.SimpleNamespace(**vars(getattr(owner, name)) | members))

    def add(self, owner: Any, name: str, value: Any) -> None:
        original = vars(owner).get(name, _INHERITED)
        self._undo.append(lambda: delattr(owner, name) if original is _INHERITED else setattr(owner, name, original))
        setattr(owner, name, value)

    def before(self, owner: Any, name: str, observer: Callable[..., None]) -> None:
        original = getattr(owner, name)

        def observed(*args: Any, **kwargs: Any) -> Any:
            observer(*args, **kwargs)
            return original(*args, **kwargs)

        self.add(owner, name, observed)

    def after(self, owner: Any, name: str, observer: Callable[..., None]) -> None:
        """Calls `observer` with the arguments of each call, once the original has returned."""
        original = getattr(owner, name)

        def observed(*args: Any, **kwargs: Any) -> Any:
            result = original(*args, **kwargs)
            observer(*args, **kwargs)
            return result

        self.add(owner, name, observed)

    def on_undo(self, action: Callable[[], object]) -> None:
        self._undo.append(action)

    def undo(self) -> None:
        while self._undo:
            self._undo.pop()()
