"""From ansible-core 2.19 on, importing `module_utils` patches `socket` and makes a `Path`. Few modules need either."""

from __future__ import annotations

import contextlib
import importlib
import os
from types import SimpleNamespace
from typing import Iterator

from . import deferred

SOCKET_PATCH = "ansible.module_utils._internal._patches._socket_patch"
DEPRECATOR = "ansible.module_utils._internal._deprecator"
FILES = (SOCKET_PATCH, DEPRECATOR)
# The effects would import these too, and a module may count on finding them in their packages.
BROUGHT_ALONG = ("encodings.idna", "urllib.parse")


@contextlib.contextmanager
def _socket_patched_on_import() -> Iterator[None]:
    with deferred.stand_ins(["socket"]):
        patches = vars(importlib.import_module(SOCKET_PATCH))
    real = patches["GetAddrInfoPatch"]
    patches["GetAddrInfoPatch"] = SimpleNamespace(patch=lambda: deferred.after_import("socket", real.patch))
    try:
        yield
    finally:
        patches["GetAddrInfoPatch"] = real


def import_without() -> None:
    """Imports `FILES`, and puts their effects off. `pathlib` must have its stand-in."""
    # The directory only ever goes to `relative_to`, which takes text too.
    deferred.AT_HAND["pathlib", "Path"] = lambda path: SimpleNamespace(parent=os.path.dirname(path))
    try:
        with deferred.stand_ins(BROUGHT_ALONG), _socket_patched_on_import():
            importlib.import_module(DEPRECATOR)
    finally:
        del deferred.AT_HAND["pathlib", "Path"]
