"""Saves copying and cleaning a host's facts for each task, for as long as they are the very same objects."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ansible.vars import manager

from hopstack import _core
from hopstack._compat.patches import Patches

from . import Speedup

Facts = dict[str, Any]


def _remembering(convert: Callable[[Facts], Facts]) -> Callable[[Facts], Facts]:
    last: dict[str, tuple[Facts, Facts]] = {}

    def convert_once(facts: Facts) -> Facts:
        # The name only finds the entry. It is the comparison that makes it exact.
        name = str(facts.get("ansible_nodename"))
        if name not in last or not _core.are_identical(last[name][0], facts):
            last[name] = dict(facts), convert(facts)
        # Interpreter discovery adds to `ansible_facts`.
        return {key: dict(value) if key == "ansible_facts" else value for key, value in last[name][1].items()}

    return convert_once


def install(patches: Patches) -> None:
    for function in ("clean_facts", "namespace_facts"):
        patches.wrap(manager, function, _remembering)


SPEEDUP = Speedup({"ansible.vars.clean": "clean_facts namespace_facts strip_internal_keys"}, install)
