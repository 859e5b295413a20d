"""Lets a run read the user's fact cache, and keeps what it would write there in its own memory.

So each run starts from the same facts, as a playbook that gathers none needs, and none of them reaches a disk.
"""

from __future__ import annotations

from typing import Any

from ansible.vars.manager import VariableManager

from hopstack._compat import fact_cache
from hopstack._compat.patches import Patches


class Unstored:
    def __init__(self, plugin: Any) -> None:
        self._get, self._contains, self._keys = plugin.get, plugin.contains, plugin.keys
        # None for a host whose facts were deleted.
        self._newer: dict[str, Any] = {}

    def get(self, key: str) -> Any:
        if key not in self._newer:
            return self._get(key)
        if self._newer[key] is None:
            raise KeyError(key)
        return self._newer[key]

    def set(self, key: str, value: Any) -> None:
        self._newer[key] = value

    def delete(self, key: str) -> None:
        self._newer[key] = None

    def contains(self, key: str) -> bool:
        return self._newer[key] is not None if key in self._newer else bool(self._contains(key))

    def keys(self) -> list[str]:
        return [key for key, facts in (dict.fromkeys(self._keys(), True) | self._newer).items() if facts is not None]

    def flush(self) -> None:
        self._newer = dict.fromkeys(self.keys())


def install(patches: Patches) -> None:
    def keep_from_storing(variable_manager: Any, *_args: Any, **_kwargs: Any) -> None:
        # The plugin itself stays in its place, since the pool goes by which one it is.
        if plugin := fact_cache.plugin(variable_manager):
            unstored = Unstored(plugin)
            for name in ("get", "set", "delete", "contains", "keys", "flush"):
                patches.add(plugin, name, getattr(unstored, name))

    patches.after(VariableManager, "__init__", keep_from_storing)
