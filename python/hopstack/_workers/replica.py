"""A worker's copy of the variables. The journal keeps it level with the main process, and no job marks it."""

from __future__ import annotations

import pickle
import sys
from collections import defaultdict
from typing import Any

from ansible.plugins.loader import vars_loader

from . import fact_cache, shipping, vars_files, versions
from .journal import FACTS, Entry, disk_caches
from .listings import Listings
from .other_hosts import OtherHosts


class Replica:
    """A host's changes are unpickled when its variables are first asked for."""

    def __init__(self, variable_manager: Any, loader: Any, caches: bool) -> None:
        self.lists: dict[str, list[Any]] = {}
        self._variables = variable_manager
        self._localhost = variable_manager._inventory._inventory.localhost
        # Each of Ansible's caches, and what it holds in the main process.
        self._disk = [(cache, cache.copy()) for cache in disk_caches(loader)]
        self.vars_files = vars_files.Replay()
        self._listings = Listings()
        self._waiting: defaultdict[str, list[Entry]] = defaultdict(list)
        self._facts = fact_cache.Overlay(variable_manager)
        # Other hosts' variables, not rendered, and the names of those that hold for this job alone.
        self._hostvars = OtherHosts()
        self._fleeting: list[str] = []
        # Another vars plugin may answer differently each time.
        self._is_repeatable = caches and list(vars_loader._plugin_instance_cache or ()) == [versions.VARS_PLUGIN]
        self._get_vars = variable_manager.get_vars
        variable_manager.get_vars = self.get_vars

    def apply(self, entries: list[Entry]) -> None:
        for entry in entries:
            kind, subject, data = entry
            if kind == "role":
                shipping.load_role(data)
            elif kind == "disk":
                self._disk[int(subject)][1].update(pickle.loads(data))
                self._fleeting += self._hostvars.hosts()
            elif kind == vars_files.KIND:
                self.vars_files.note(subject, data)
            elif kind == "list":
                self.lists[subject] = pickle.loads(data)
            else:
                self._waiting[subject].append(entry)
                self._hostvars.forget(subject)
        self._forget_last_job()

    def _forget_last_job(self) -> None:
        """What it read from disk may have changed since, and the implicit localhost keeps its first name."""
        for cache, original in self._disk:
            cache.clear()
            cache.update(original)
        self._listings.forget_newer()
        self._facts.forget_reads()
        while self._fleeting:
            self._hostvars.forget(self._fleeting.pop())
        self._variables._inventory._inventory.localhost = self._localhost
        if ssh := sys.modules.get("ansible.plugins.connection.ssh"):
            vars(ssh)["SSHPASS_AVAILABLE"] = None

    def get_vars(self, play: Any = None, host: Any = None, *args: Any, **kwargs: Any) -> dict[str, Any]:
        for store, name, data in self._waiting.pop(host.name, ()) if host else ():
            if store == FACTS:
                self._facts.newer[name] = pickle.loads(data)
            else:
                getattr(self._variables, store)[name].update(pickle.loads(data))
        is_hostvars = self._is_repeatable and host and not play and not args and kwargs == {"include_hostvars": False}
        if is_hostvars and (known := self._hostvars.get(host.name)):
            return known
        variables: dict[str, Any] = self._get_vars(play, host, *args, **kwargs)
        if is_hostvars:
            self._hostvars.add(host.name, variables)
            has_read_files = any(len(cache) != len(original) for cache, original in self._disk)
            if has_read_files or not self._facts.is_settled(host.name):
                self._fleeting.append(host.name)
        return variables
