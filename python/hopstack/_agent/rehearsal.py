"""Runs the parts of `module_utils` that every module runs, on made-up values, so that a fork finds them warm.

Python fills caches and rewrites bytecode as code runs. In a fork, each page that it writes to must first be copied.
"""

from __future__ import annotations

import contextlib
import json
import sys

# Python specialises a function once it has run a few times.
ROUNDS = 8
SPEC = {kind: {"type": kind, "aliases": [f"{kind}_alias"]} for kind in ("str", "path", "bool", "int", "list", "dict")}
VALUES = {"str": "text", "path": "/", "bool": True, "int": 1, "list": ["text", 1.5], "dict": {"key": None}}


def rehearse() -> None:
    with contextlib.suppress(Exception):
        basic = sys.modules["ansible.module_utils.basic"]
        profiles = sys.modules["ansible.module_utils.common.json"] if hasattr(basic, "_ANSIBLE_PROFILE") else None
        for _ in range(ROUNDS):
            values = basic.ModuleArgumentSpecValidator(SPEC).validate(VALUES).validated_parameters
            basic.heuristic_log_sanitize(repr(basic.remove_values(values, set())))
            if profiles:
                text = json.dumps(
                    values, cls=profiles.get_module_encoder("legacy", profiles.Direction.MODULE_TO_CONTROLLER)
                )
                json.loads(text, cls=profiles.get_module_decoder("legacy", profiles.Direction.CONTROLLER_TO_MODULE))
    import locale

    # The C library keeps a locale's files once it has loaded them.
    with contextlib.suppress(locale.Error):
        before = locale.setlocale(locale.LC_ALL)
        locale.setlocale(locale.LC_ALL, "")
        locale.setlocale(locale.LC_ALL, before)
