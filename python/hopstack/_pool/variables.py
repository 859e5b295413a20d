"""A worker's copy of the variables. The journal keeps it level with the main process, and no job marks it."""

from __future__ import annotations

import pickle
from collections import defaultdict
from typing import Any

from hopstack import _speedups
from hopstack._compat import fact_cache, pickles, plugins, secrets, vars_files
from hopstack._compat.variables import VARS_PLUGIN, disk_caches, first_findings, stored

from .journal import FACTS, SECRETS, Entry


class Variables:
    """A host's changes are unpickled when its variables are first asked for."""

    def __init__(self, variable_manager: Any, loader: Any) -> None:
        self.lists: dict[str, list[Any]] = {}
        self._variables = variable_manager
        self._forget_findings = first_findings(variable_manager)
        # Each of Ansible's caches, and what it holds in the main process.
        self._disk = [(cache, cache.copy()) for cache in disk_caches(loader)]
        self.vars_files = vars_files.Replay()
        self._listings = plugins.Listings()
        self._waiting: defaultdict[str, list[Entry]] = defaultdict(list)
        self._facts = fact_cache.Overlay(variable_manager)
        # Other hosts' variables, not rendered, and the names of those that hold for this job alone.
        # Another vars plugin may answer differently each time.
        is_kept = not _speedups.why_off("other_hosts") and plugins.vars_plugins() == [VARS_PLUGIN]
        self._hostvars: Any = _speedups.module("other_hosts").OtherHosts() if is_kept else None
        self._fleeting: list[str] = []
        self._get_vars = variable_manager.get_vars
        variable_manager.get_vars = self.get_vars

    def _has_read_files(self) -> bool:
        return any(len(cache) != len(original) for cache, original in self._disk)

    def apply(self, entries: list[Entry]) -> None:
        if self._has_read_files() and not _speedups.why_off("group_vars"):
            _speedups.module("group_vars").answers.forget()
        for entry in entries:
            kind, subject, data = entry
            if kind == "role":
                pickles.load_role(data)
            elif kind == "disk":
                self._disk[int(subject)][1].update(pickle.loads(data))
                self._fleeting += self._hostvars.hosts() if self._hostvars else []
            elif kind == vars_files.KIND:
                self.vars_files.note(subject, data)
            elif kind == SECRETS:
                secrets.register(pickle.loads(data))
            elif kind == "list":
                self.lists[subject] = pickle.loads(data)
            else:
                self._waiting[subject].append(entry)
                self._fleeting.append(subject)
        self._forget_last_job()

    def _forget_last_job(self) -> None:
        """What it read from disk may have changed since."""
        for cache, original in self._disk:
            cache.clear()
            cache.update(original)
        self._listings.forget_newer()
        self._facts.forget_reads()
        for host in self._fleeting if self._hostvars else ():
            self._hostvars.forget(host)
        self._fleeting.clear()
        self._forget_findings()

    def get_vars(self, play: Any = None, host: Any = None, *args: Any, **kwargs: Any) -> dict[str, Any]:
        for store, name, data in self._waiting.pop(host.name, ()) if host else ():
            if store == FACTS:
                self._facts.newer[name] = pickle.loads(data)
            else:
                stored(self._variables, store, name).update(pickle.loads(data))
        is_hostvars = self._hostvars and host and not play and not args and kwargs == {"include_hostvars": False}
        known: dict[str, Any] | None = self._hostvars.get(host.name) if is_hostvars else None
        if known:
            return known
        variables: dict[str, Any] = self._get_vars(play, host, *args, **kwargs)
        if is_hostvars:
            self._hostvars.add(host.name, variables)
            if self._has_read_files() or not self._facts.is_settled(host.name):
                self._fleeting.append(host.name)
        return variables
