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
from ansible.plugins.loader import get_all_plugin_loaders

from hopstack._compat import fact_cache, plugins, secrets, variables, vars_files
from hopstack._compat.patches import Patches
from hopstack._compat.pickles import Pickles
from hopstack._compat.version import BUILTIN
from hopstack._compat.workers import Strategy

from . import installed, process_state

# The kind of change, whom it concerns, and its pickle.
Entry = tuple[str, str, bytes]

FACTS, SECRETS = "facts", "secrets"
INVENTORY_CHANGES = (
    (Host, ("set_variable", "add_group", "remove_group")),
    (Group, ("set_variable", "add_child_group", "set_priority")),
    (InventoryData, ("add_host", "add_group", "remove_host", "remove_group")),
    (InventoryManager, ("refresh_inventory", "reconcile_inventory")),
)


class Journal:
    """It notes what is set, and reads the values only when a job is about to start."""

    def __init__(self, patches: Patches, strategy: Strategy) -> None:
        self._strategy, variable_manager, loader = strategy, strategy.variable_manager, strategy.loader
        self.pickles = Pickles(strategy.play, variable_manager, loader)
        self._plugin_loaders = [plugin_loader for _, plugin_loader in get_all_plugin_loaders()]
        self._changed: defaultdict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        self._outdatings = 0
        self._sent: dict[str, Any] = {}
        # The latest entry for each list and each of the `vars_files`, which is all that a new worker needs.
        self.latest: dict[str, Entry] = {}
        self._disk = [(cache, len(cache)) for cache in variables.disk_caches(loader)]
        self._holdings = fact_cache.Holdings(variable_manager)
        self._vars_files = vars_files.Record(patches)
        self._secrets = secrets.watch(patches)
        self._surroundings = self._read_surroundings()
        # The files that workers have imported, as they were then.
        self.imported: set[tuple[str, installed.Stamp]] = set()

        def note(store: str, host: str, names: Iterable[str] = ()) -> None:
            self._changed[store, host].update(dict.fromkeys(names))

        patches.after(variable_manager, "set_host_facts", lambda host, facts: note(FACTS, host))
        if fact_cache.is_stored():
            # From then on a fork reads what is stored, past the copy that an older worker has.
            patches.after(variable_manager, "clear_facts", self._outdate)
        else:
            patches.after(variable_manager, "clear_facts", lambda hostname: note(FACTS, hostname))
        variables.watch_stores(patches, variable_manager, note)
        for owner, methods in INVENTORY_CHANGES:
            for method in methods:
                patches.after(owner, method, self._outdate)

    def _outdate(self, *_: object, **__: object) -> None:
        self._outdatings += 1

    def _read_surroundings(self) -> object:
        """All that a fork inherits, and no entry can express."""
        directories = sum(map(len, map(plugins.added_directories, self._plugin_loaders)))
        # An older worker would import such a plugin again, and its warnings would then be in a task's result.
        imported = [path for paths in map(plugins.imported, self._plugin_loaders) for path in paths]
        foreign = [path for path in imported if not path.startswith(BUILTIN)]
        on_disk = installed.state(), installed.plugins(), self._strategy.loader.get_basedir()
        return self._outdatings, directories, self._strategy.shared_variables(), foreign, process_state.brief(), on_disk

    def needs_new_workers(self) -> bool:
        before, self._surroundings = self._surroundings, self._read_surroundings()
        if before == self._surroundings and all(installed.stamp(path) == stamp for path, stamp in self.imported):
            return False
        self.imported.clear()
        return True

    def take(self, lists: dict[str, list[Any]]) -> list[Entry]:
        """The entries since the last call. `lists` are sent when they differ from last time."""
        changed, self._changed = self._changed, defaultdict(dict)
        changed.update(((FACTS, host), {}) for host in self._holdings.new_hosts())
        dumps = self.pickles.dumps
        entries = [(store, host, dumps(self._read(store, host, names))) for (store, host), names in changed.items()]
        if new_secrets := self._secrets():
            entries.append((SECRETS, "", dumps(new_secrets)))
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
        if self._vars_files.replaced:
            entries.append(("disk", "0", dumps(self._vars_files.replaced)))
            self._vars_files.replaced.clear()
        return [*(("role", "", role) for role in self.pickles.new_roles()), *entries]

    def _read(self, store: str, host: str, names: Iterable[str]) -> Any:
        if store != FACTS:
            return {name: variables.stored(self._strategy.variable_manager, store, host)[name] for name in names}
        return self._holdings.facts(host)
