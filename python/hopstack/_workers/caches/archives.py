"""Leaves a module's archive out of the script for each call, and has the broker read it once from Ansible's cache.

Ansible would copy it eight times a call. `src/payload/reference.rs` reads what stands in its place.
"""

from __future__ import annotations

import base64
import dataclasses
import functools
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ansible.executor import module_common
from ansible.plugins.action import ActionBase

from hopstack._plugins.commands import ABRIDGED
from hopstack._plugins.connection import Connection

from ..patches import Patches

# An action that has its own version of one of these may do anything with the script.
_HANDLERS = ("_configure_module", "_is_pipelining_enabled", "_low_level_execute_command")


def _executor(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def execute_module(action: Any, *args: Any, **kwargs: Any) -> Any:
        is_piped = not (args[2:] or kwargs.get("wrap_async")) and isinstance(action._connection, Connection)
        is_unread = all(
            getattr(getattr(action, name), "__func__", None) is vars(ActionBase)[name] for name in _HANDLERS
        )
        token = ABRIDGED.set(is_piped and is_unread and action._connection.is_fast())
        try:
            return original(action, *args, **kwargs)
        finally:
            ABRIDGED.reset(token)

    return execute_module


def _loader(load: Callable[[str], Any]) -> Any:
    """Ansible writes this file once, in the run's own directory."""

    @functools.lru_cache(maxsize=1024)
    def load_reference(path: str) -> Any:
        module = load(path)
        start = Path(path).read_bytes().index(module.zip_data[:64])
        reference = b"@%d,%d,%s" % (start, len(module.zip_data), base64.b64encode(os.fsencode(path)))
        return dataclasses.replace(module, zip_data=reference)

    return staticmethod(lambda path: load_reference(path) if ABRIDGED.get() else load(path))


def file_named_in(script: bytes) -> bytes | None:
    reference = re.search(rb"\nzip_data='@\d+,\d+,(.*)',", script)
    return base64.b64decode(reference[1]) if reference else None


def install(patches: Patches) -> None:
    if hasattr(module_common, "_CachedModule"):
        patches.wrap(module_common._CachedModule, "load", _loader, "path")
        patches.wrap(ActionBase, "_execute_module", _executor, "self", "module_name", "module_args")
