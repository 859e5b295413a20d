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


def check_and_encode() -> None:
    basic = sys.modules["ansible.module_utils.basic"]
    for _ in range(ROUNDS):
        values = basic.ModuleArgumentSpecValidator(SPEC).validate(VALUES).validated_parameters
        basic.heuristic_log_sanitize(repr(basic.remove_values(values, set())))
        if hasattr(basic, "_ANSIBLE_PROFILE"):
            codecs = sys.modules["ansible.module_utils.common.json"]
            text = json.dumps(values, cls=codecs.get_module_encoder("legacy", codecs.Direction.MODULE_TO_CONTROLLER))
            json.loads(text, cls=codecs.get_module_decoder("legacy", codecs.Direction.CONTROLLER_TO_MODULE))


def rehearse() -> None:
    # The payload may have brought other `module_utils`, or none.
    with contextlib.suppress(Exception):
        check_and_encode()
    import locale

    # The C library keeps a locale's files once it has loaded them.
    with contextlib.suppress(locale.Error):
        before = locale.setlocale(locale.LC_ALL)
        locale.setlocale(locale.LC_ALL, "")
        locale.setlocale(locale.LC_ALL, before)
