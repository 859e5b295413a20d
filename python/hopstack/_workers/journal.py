"""What has changed in the main process since a worker was forked, so that the worker sees what a new fork would."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from ansible.inventory.data import InventoryData
from ansible.inventory.group import Group
from ansible.inventory.host import Host
from ansible.inventory.manager import InventoryManager
from ansible.plugins.loader import get_all_plugin_loaders, vars_loader
from ansible.vars.plugins import _prime_vars_loader

from . import fact_cache, installed, process_state, shipping, vars_files, versions
from .patches import Patches
from .safety import BUILTIN

# The kind of change, whom it concerns, and its pickle.
Entry = tuple[str, str, bytes]

FACTS = "facts"
INVENTORY_CHANGES = (
    (Host, ("set_variable", "add_group", "remove_group")),
    (Group, ("set_variable", "add_child_group", "set_priority")),
    (InventoryData, ("add_host", "add_group", "remove_host", "remove_group")),
    (InventoryManager, ("refresh_inventory", "reconcile_inventory")),
)


def disk_caches(loader: Any) -> list[Any]:
    """Where Ansible keeps the files that it has parsed, and the variable files that it has found or missed."""
    if vars_loader._paths is None:
        _prime_vars_loader()
    plugin, _ = vars_loader._plugin_instance_cache.get(versions.VARS_PLUGIN, (None, None))
    return [loader._FILE_CACHE, *(plugin.get_vars.__globals__[name] for name in ("FOUND", "NAK") if plugin)]


class Journal:
    """It notes what is set, and reads the values only when a job is about to start."""

    def __init__(self, patches: Patches, play: Any, variable_manager: Any, loader: Any) -> None:
        self.shipper = shipping.Shipper(play, variable_manager, loader)
        self._play, self._variables, self._loader = play, variable_manager, loader
        self._plugin_loaders = [plugin_loader for _, plugin_loader in get_all_plugin_loaders()]
        self._changed: defaultdict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        self._moves = 0
        self._sent: dict[str, Any] = {}
        # The latest entry for each list and each of the `vars_files`, which is all that a new worker needs.
        self.latest: dict[str, Entry] = {}
        self._disk = [(cache, len(cache)) for cache in disk_caches(loader)]
        self._holdings = fact_cache.Holdings(variable_manager)
        self._vars_files = vars_files.Record(patches)
        self._ground = self._read_ground()
        # The files that workers have imported, as they were then.
        self.imported: set[tuple[str, installed.Stamp]] = set()

        def note(store: str, host: str, names: Iterable[str] = ()) -> None:
            self._changed[store, host].update(dict.fromkeys(names))

        patches.after(variable_manager, "set_host_facts", lambda host, facts: note(FACTS, host))
        if fact_cache.is_stored():
            # From then on a fork reads what is stored, past the copy that an older worker has.
            patches.after(variable_manager, "clear_facts", self._move_ground)
        else:
            patches.after(variable_manager, "clear_facts", lambda hostname: note(FACTS, hostname))
        patches.after(
            variable_manager, "set_host_variable", lambda host, varname, value: note("_vars_cache", host, [varname])
        )
        patches.after(
            variable_manager,
            "set_nonpersistent_facts",
            lambda host, facts: note("_nonpersistent_fact_cache", host, facts),
        )
        for owner, methods in INVENTORY_CHANGES:
            for method in methods:
                patches.after(owner, method, self._move_ground)

    def _move_ground(self, *_: Any, **__: Any) -> None:
        self._moves += 1

    def _read_ground(self) -> tuple[Any, ...]:
        directories = sum(len(plugin_loader._extra_dirs) for plugin_loader in self._plugin_loaders)
        variables = dict(self._variables._extra_vars), dict(self._play.vars), len(self._play._group_actions)
        # An older worker would import such a plugin again, and its warnings would then be in a task's result.
        # A callback may be importing one in the results thread, so each cache is copied in one step.
        imported = [list(plugin_loader._module_cache) for plugin_loader in self._plugin_loaders]
        plugins = [path for paths in imported for path in paths if not path.startswith(BUILTIN)]
        on_disk = installed.state(), installed.plugins()
        basedir = self._loader.get_basedir()
        return self._moves, directories, basedir, variables, plugins, process_state.brief(), on_disk

    def ground_has_moved(self) -> bool:
        """Whether something has changed that no entry can express, so that every worker has to be replaced."""
        before, self._ground = self._ground, self._read_ground()
        if before == self._ground and all(installed.stamp(path) == stamp for path, stamp in self.imported):
            return False
        self.imported.clear()
        return True

    def take(self, lists: dict[str, list[Any]]) -> list[Entry]:
        """The entries since the last call. `lists` are sent when they differ from last time."""
        changed, self._changed = self._changed, defaultdict(dict)
        changed.update(((FACTS, host), {}) for host in self._holdings.new_hosts())
        dumps = self.shipper.dumps
        entries = [(store, host, dumps(self._read(store, host, names))) for (store, host), names in changed.items()]
        for number, (cache, sent) in enumerate(self._disk):
            if len(cache) > sent:
                self._disk[number] = cache, len(cache)
                added = cache if isinstance(cache, set) else dict(itertools.islice(cache.items(), sent, None))
                entries.append(("disk", str(number), dumps(added)))
        for name, values in lists.items():
            if self._sent.get(name) != values:
                self.latest[name] = ("list", name, dumps(values))
                self._sent[name] = list(values)
                entries.append(self.latest[name])
        for key, value in self._vars_files.unsent.items():
            self.latest[key] = (vars_files.KIND, key, dumps(value))
            entries.append(self.latest[key])
        self._vars_files.unsent.clear()
        return [*(("role", "", role) for role in self.shipper.new_roles()), *entries]

    def _read(self, store: str, host: str, names: Iterable[str]) -> Any:
        if store != FACTS:
            return {name: getattr(self._variables, store)[host][name] for name in names}
        return self._holdings.facts(host)
