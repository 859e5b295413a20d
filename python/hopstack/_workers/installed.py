"""Notices a library or a collection that a task installs on the controller. A worker may have imported an older one."""

from __future__ import annotations

import functools
import glob
import os
import sys

from ansible.utils.collection_loader import AnsibleCollectionConfig


def _changed(path: str) -> int | None:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return None


@functools.lru_cache(maxsize=256)
def _namespaces(root: str, _changed_at: int) -> list[str]:
    return [f"{root}/{name}" for name in glob.glob("*/", root_dir=root)]


def state() -> list[int | None]:
    """pip changes a directory on `sys.path`, and `ansible-galaxy` that of a namespace."""
    times = list(map(_changed, sys.path))
    for path in AnsibleCollectionConfig.collection_paths:
        root = f"{path}/ansible_collections"
        if (changed := _changed(root)) is not None:
            times += [changed, *map(_changed, _namespaces(root, changed))]
    return times
