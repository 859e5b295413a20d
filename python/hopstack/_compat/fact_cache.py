"""Ansible's fact cache, as a new fork would have it.

A cache plugin keeps what it has read in `_cache`. So a fork sees the main process's copy of a host's facts if there is
one, and otherwise what is stored at that moment.
"""

from __future__ import annotations

import itertools
from typing import Any

from ansible import constants as C

from .version import VERSION

# Up to 2.18, Ansible asks a cache whether it has a host, and `memcached` then stores its whole index of hosts.
SAFE = tuple(f"community.general.{name}" for name in ("pickle", "redis", "yaml", *["memcached"] * (VERSION >= (2, 19))))


def _holder(variable_manager: Any) -> tuple[Any, str]:
    return (variable_manager, "_fact_cache") if VERSION >= (2, 19) else (variable_manager._fact_cache, "_plugin")


def _host(cache: Any, key: str) -> str:
    """From 2.19 on, a key of a cache that is stored has a prefix."""
    return str(getattr(cache, "_restore_key", str)(key))


def plugin(variable_manager: Any) -> Any:
    """From 2.19 on, a proxy may stand before it. Before that, one that fails to load leaves none."""
    held = getattr(*_holder(variable_manager), None)
    return getattr(held, "__wrapped__", held)


def is_stored() -> bool:
    return C.CACHE_PLUGIN not in ("memory", "ansible.builtin.memory")


class Holdings:
    """Tells the main process whose facts it has come to hold."""

    def __init__(self, variable_manager: Any) -> None:
        self._cache = getattr(*_holder(variable_manager))
        self._held = getattr(self._cache, "_cache", {}) if is_stored() else {}
        self._known = len(self._held)

    def new_hosts(self) -> list[str]:
        count, self._known = len(self._held) - self._known, len(self._held)
        return [_host(self._cache, key) for key in itertools.islice(reversed(self._held), max(count, 0))]

    def facts(self, host: str) -> Any:
        """Not by way of `contains`, which some plugins answer from an index that may be out of date."""
        try:
            return self._cache.get(host)
        except KeyError:
            return None


class Overlay:
    """Stands before a worker's fact cache, which Ansible writes in the main process alone."""

    def __init__(self, variable_manager: Any) -> None:
        holder, attribute = _holder(variable_manager)
        self._cache = getattr(holder, attribute)
        self.newer: dict[str, Any] = {}
        self._read = getattr(self._cache, "_cache", {})
        self._read_at_fork = len(self._read)
        self._held_at_fork = {_host(self._cache, key) for key in self._read if is_stored()}
        setattr(holder, attribute, self)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cache, name)

    def is_settled(self, host: str) -> bool:
        """Whether this host's facts change only through the journal."""
        return not is_stored() or host in self.newer or host in self._held_at_fork

    def contains(self, host: str) -> bool:
        return self.newer[host] is not None if host in self.newer else bool(self._cache.contains(host))

    def get(self, host: str) -> Any:
        if host not in self.newer:
            if host not in self._held_at_fork:
                return self._cache.get(host)
            # The plugin would decode them again each time.
            self.newer[host] = self._cache.get(host)
        if self.newer[host] is None:
            raise KeyError(host)
        return self.newer[host]

    def set(self, host: str, facts: Any) -> None:
        self._cache.set(host, facts)
        self.newer[host] = facts

    def delete(self, host: str) -> None:
        self._cache.delete(host)
        self.newer[host] = None

    def forget_reads(self) -> None:
        while len(self._read) > self._read_at_fork:
            self._read.popitem()
