"""Saves most of the time that copying a parsed file takes. Text and numbers cannot change, so the copy shares them."""

from __future__ import annotations

import copy
from typing import Any

from ansible.parsing import dataloader

from hopstack._compat.patches import Patches

from . import Speedup


def install(patches: Patches) -> None:
    from ansible.module_utils._internal import _datatag as tagged

    fixed = {str, int, float, bool, type(None), tagged._AnsibleTaggedStr, tagged._AnsibleTaggedInt}
    containers = (tagged._AnsibleTaggedDict, tagged._AnsibleTaggedList)

    def copied(value: Any, copies: dict[int, Any]) -> Any:
        """`copies` keeps together what a YAML anchor has joined."""
        kind = type(value)
        if kind in fixed:
            return value
        if kind not in containers or id(value) in copies:
            return copy.deepcopy(value, copies)
        new = copies[id(value)] = kind()
        new._ansible_tags_mapping = value._ansible_tags_mapping
        if isinstance(value, dict):
            new.update((copied(key, copies), copied(part, copies)) for key, part in value.items())
        else:
            new.extend(copied(part, copies) for part in value)
        return new

    patches.override(dataloader, "copy", deepcopy=lambda value: copied(value, {}))


SPEEDUP = Speedup(
    {
        "ansible.module_utils._internal._datatag": """_AnsibleTaggedDict _AnsibleTaggedList _AnsibleTaggedStr
            _AnsibleTaggedInt""",
        "ansible.parsing.dataloader": "DataLoader.load_from_file",
    },
    install,
    since=(2, 19),
)
