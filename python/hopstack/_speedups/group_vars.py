"""Saves going through `group_vars` and `host_vars` for each task, and merging the files there.

Ansible looks for each of those once and parses it once, so its answer for the same groups stays the same until it
misses a directory.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ansible import constants as C
from ansible.vars import manager, plugins

from hopstack._compat.patches import Patches
from hopstack._compat.plugins import vars_plugins
from hopstack._compat.variables import VARS_PLUGIN, findings
from hopstack._compat.version import VERSION

from . import Speedup

# Of all answers together. A full cache takes no more: hosts come in turn, so an evicted one is due next.
MAX_VARIABLES = 100_000


class _Answers:
    def __init__(self) -> None:
        self._known: dict[tuple[Any, ...], dict[str, Any]] = {}
        self._size = 0

    def forget(self) -> None:
        """A worker does when it forgets the files that a task has read."""
        self._known.clear()
        self._size = 0

    def wrap(self, original: Callable[..., Any]) -> Callable[..., Any]:
        _, missed = findings()

        def get_vars_from_path(loader: Any, path: str, entities: list[Any], stage: str) -> Any:
            if type(entities) is not list or vars_plugins() != [VARS_PLUGIN]:
                return original(loader, path, entities, stage)
            key = (loader, path, stage, len(missed), *[(type(entity), entity.name) for entity in entities])
            # The callers merge it into a copy.
            if (known := self._known.get(key)) is None:
                known = original(loader, path, entities, stage)
                if self._size < MAX_VARIABLES:
                    self._known[key] = known
                    self._size += len(known) + len(entities)
            return known

        return get_vars_from_path


answers = _Answers()


def install(patches: Patches) -> str | None:
    if VERSION < (2, 19) and C.DEFAULT_HASH_BEHAVIOUR == "merge":
        return "with hash_behaviour = merge, a template could change what it has merged"
    patches.on_undo(answers.forget)
    for module in (manager, plugins):
        patches.wrap(module, "get_vars_from_path", answers.wrap)
    return None


SPEEDUP = Speedup(
    {
        "ansible.parsing.dataloader": "DataLoader.load_from_file",
        "ansible.plugins.vars.host_group_vars": "VarsModule",
        "ansible.utils.vars": "combine_vars merge_hash",
        "ansible.vars.manager": "VariableManager.get_vars",
        "ansible.vars.plugins": "get_vars_from_path get_vars_from_inventory_sources get_plugin_vars _plugin_should_run",
    },
    install,
    # Before that, Ansible replaces a parsed file when something reads it again.
    since=(2, 17),
)
