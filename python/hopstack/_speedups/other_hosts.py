"""Saves a worker building another host's variables again. They are kept unrendered, until the journal changes them.

Those of groups come first in each dictionary, and are stored once. `_pool/variables.py` uses this.
"""

from __future__ import annotations

import operator
from itertools import compress, count, islice
from typing import Any, NamedTuple

from ansible.vars import reserved

from . import Speedup

Variables = dict[str, Any]

MAX_MODELS = 8
# Of all dictionaries together. A full cache takes no more: hosts are read in turn, so an evicted one is due next.
MAX_VARIABLES = 100_000


class _Entry(NamedTuple):
    shared: Variables
    own: Variables
    reserved: Variables


def _names_in_common(one: Variables, other: Variables) -> int:
    """At their start."""
    return next(compress(count(), map(operator.ne, one, other)), min(len(one), len(other)))


class OtherHosts:
    def __init__(self) -> None:
        self._entries: dict[str, _Entry] = {}
        self._models: list[Variables] = []
        # The start of a model, by its number and the length.
        self._starts: dict[tuple[int, int], Variables] = {}
        self._size = 0

    def hosts(self) -> list[str]:
        return list(self._entries)

    def get(self, host: str) -> Variables | None:
        if not (entry := self._entries.get(host)):
            return None
        if entry.reserved:
            reserved.warn_if_reserved(entry.reserved)
        return entry.shared | entry.own

    def forget(self, host: str) -> None:
        if entry := self._entries.pop(host, None):
            self._size -= len(entry.own)

    def add(self, host: str, variables: Variables) -> None:
        if self._size >= MAX_VARIABLES:
            return
        shared = self._start_of(variables)
        own = dict(compress(variables.items(), map(operator.is_not, variables.values(), shared.values())))
        own.update(islice(variables.items(), len(shared), None))
        # A warning tells where the name was written.
        has_reserved = any(map(variables.__contains__, reserved._RESERVED_NAMES))
        names = dict.fromkeys(filter(reserved.is_reserved_name, variables)) if has_reserved else {}
        self._entries[host] = _Entry(shared, own, names)
        self._size += len(own)

    def _start_of(self, variables: Variables) -> Variables:
        lengths = [_names_in_common(model, variables) for model in self._models]
        if max(lengths, default=0) < len(variables) / 2 and len(self._models) < MAX_MODELS:
            self._models.append(dict(variables))
            lengths.append(len(variables))
        length = max(lengths)
        key = lengths.index(length), length
        if key not in self._starts:
            self._starts[key] = dict(islice(self._models[key[0]].items(), length))
            self._size += length
        return self._starts[key]


SPEEDUP = Speedup(
    {
        "ansible.vars.hostvars": "HostVars.raw_get",
        "ansible.vars.reserved": "warn_if_reserved is_reserved_name _RESERVED_NAMES",
    },
    needs="pool",
)
