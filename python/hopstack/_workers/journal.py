"""What has changed in the main process since a worker was forked, so that the worker sees what a new fork would."""

from __future__ import annotations

import itertools
import os
import pickle
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from ansible.inventory.data import InventoryData
from ansible.inventory.group import Group
from ansible.inventory.host import Host
from ansible.inventory.manager import InventoryManager
from ansible.plugins.loader import get_all_plugin_loaders, vars_loader

from . import shipping, versions
from .patches import Patches

# The kind of change, whom it concerns, and its pickle.
Entry = tuple[str, str, bytes]

FACTS = "facts"
INVENTORY_CHANGES = (
    (Host, ("set_variable", "add_group", "remove_group")),
    (Group, ("set_variable", "add_child_group", "set_priority")),
    (InventoryData, ("add_host", "add_group", "remove_host", "remove_group")),
    (InventoryManager, ("refresh_inventory",)),
)


class Journal:
    """The main process's side. It notes what is set, and reads the values only when a job is about to start."""

    def __init__(self, patches: Patches, play: Any, variable_manager: Any, loader: Any) -> None:
        self.shipper = shipping.Shipper(play, variable_manager, loader)
        self._play, self._variables, self._loader = play, variable_manager, loader
        self._plugin_loaders = [plugin_loader for _, plugin_loader in get_all_plugin_loaders()]
        self._changed: defaultdict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        self._inventory_changes = 0
        self._sent: dict[str, Any] = {}
        # The latest entry for each list, which is all that a new worker needs.
        self.lists: dict[str, Entry] = {}
        self._files = len(loader._FILE_CACHE)
        self._ground = self._read_ground()

        def note(store: str, host: str, names: Iterable[str] = ()) -> None:
            self._changed[store, host].update(dict.fromkeys(names))

        patches.after(variable_manager, "set_host_facts", lambda host, facts: note(FACTS, host))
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
                patches.after(owner, method, self._note_inventory_change)

    def _note_inventory_change(self, *_: Any, **__: Any) -> None:
        self._inventory_changes += 1

    def _read_ground(self) -> tuple[Any, ...]:
        directories = sum(len(plugin_loader._extra_dirs) for plugin_loader in self._plugin_loaders)
        variables = dict(self._variables._extra_vars), dict(self._play.vars)
        return self._inventory_changes, directories, self._loader.get_basedir(), variables, dict(os.environ._data)  # type: ignore[attr-defined]

    def ground_has_moved(self) -> bool:
        """Whether something has changed that no entry can express, so that every worker has to be replaced."""
        before, self._ground = self._ground, self._read_ground()
        return before != self._ground

    def take(self, lists: dict[str, list[Any]]) -> list[Entry]:
        """The entries since the last call. `lists` are sent when they differ from last time."""
        changed, self._changed = self._changed, defaultdict(dict)
        files, self._files = self._files, len(self._loader._FILE_CACHE)
        dumps = self.shipper.dumps
        entries = [(store, host, dumps(self._read(store, host, names))) for (store, host), names in changed.items()]
        if self._files > files:
            entries.append(("files", "", dumps(dict(itertools.islice(self._loader._FILE_CACHE.items(), files, None)))))
        for name, values in lists.items():
            if self._sent.get(name) != values:
                self.lists[name] = ("list", name, dumps(values))
                self._sent[name] = list(values)
                entries.append(self.lists[name])
        return [*(("role", "", role) for role in self.shipper.new_roles()), *entries]

    def _read(self, store: str, host: str, names: Iterable[str]) -> Any:
        if store != FACTS:
            return {name: getattr(self._variables, store)[host][name] for name in names}
        cache = getattr(*versions.fact_cache_holder(self._variables))
        return cache.get(host) if cache.contains(host) else None


class FactOverlay:
    """Stands before a worker's fact cache, which only the main process may write."""

    def __init__(self, cache: Any) -> None:
        self._cache = cache
        self.newer: dict[str, Any] = {}

    def contains(self, host: str) -> bool:
        return self.newer[host] is not None if host in self.newer else bool(self._cache.contains(host))

    def get(self, host: str) -> Any:
        if host not in self.newer:
            return self._cache.get(host)
        if self.newer[host] is None:
            raise KeyError(host)
        return self.newer[host]


class Replica:
    """A worker's side. A host's changes are unpickled when its variables are first asked for."""

    def __init__(self, variable_manager: Any, loader: Any, caches: bool) -> None:
        self.lists: dict[str, list[Any]] = {}
        self._variables, self._loader = variable_manager, loader
        self._files = dict(loader._FILE_CACHE)
        self._waiting: defaultdict[str, list[Entry]] = defaultdict(list)
        holder, attribute = versions.fact_cache_holder(variable_manager)
        self._facts = FactOverlay(getattr(holder, attribute))
        setattr(holder, attribute, self._facts)
        self._hostvars: dict[str, dict[str, Any]] = {}
        # Another vars plugin may answer differently each time.
        self._is_repeatable = caches and list(vars_loader._plugin_instance_cache or ()) == [
            "ansible.builtin.host_group_vars"
        ]
        self._get_vars = variable_manager.get_vars
        variable_manager.get_vars = self.get_vars

    def apply(self, entries: list[Entry]) -> None:
        for entry in entries:
            kind, subject, data = entry
            if kind == "role":
                shipping.load_role(data)
            elif kind == "files":
                self._files.update(pickle.loads(data))
            elif kind == "list":
                self.lists[subject] = pickle.loads(data)
            else:
                self._waiting[subject].append(entry)
                self._hostvars.pop(subject, None)
        # What the last job read from disk may have changed since.
        self._loader._FILE_CACHE = dict(self._files)

    def get_vars(self, play: Any = None, host: Any = None, *args: Any, **kwargs: Any) -> dict[str, Any]:
        for store, name, data in self._waiting.pop(host.name, ()) if host else ():
            if store == FACTS:
                self._facts.newer[name] = pickle.loads(data)
            else:
                getattr(self._variables, store)[name].update(pickle.loads(data))
        is_hostvars = self._is_repeatable and host and not play and not args and kwargs == {"include_hostvars": False}
        if is_hostvars and host.name in self._hostvars:
            return dict(self._hostvars[host.name])
        variables: dict[str, Any] = self._get_vars(play, host, *args, **kwargs)
        # These are not rendered. They are kept unless this job has read files that the main process has not.
        if is_hostvars and len(self._loader._FILE_CACHE) == len(self._files):
            self._hostvars[host.name] = dict(variables)
        return variables
