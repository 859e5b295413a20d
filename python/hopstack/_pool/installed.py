"""Notices a library, collection or plugin that a task puts on the controller. A worker may have an older one."""

from __future__ import annotations

import functools
import glob
import os
import stat
import sys
from collections.abc import Iterator

from ansible.plugins.loader import module_loader
from ansible.utils.collection_loader import AnsibleCollectionConfig

from hopstack._compat.plugins import added_directories, has_read_short_names

from .safety import LOADERS

Stamp = frozenset[str] | tuple[int, ...] | None
_expanded = functools.lru_cache(maxsize=256)(os.path.expanduser)


def _changed(path: str) -> int | None:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return None


@functools.lru_cache(maxsize=256)
def _namespaces(root: str, _changed_at: int) -> list[str]:
    return [f"{root}/{name}" for name in glob.glob("*/", root_dir=root)]


@functools.lru_cache(maxsize=4096)
def _names(directory: str, _changed_at: int) -> frozenset[str]:
    """Those of directories end in a slash."""
    with os.scandir(directory) as entries:
        return frozenset(entry.name + "/" * entry.is_dir() for entry in entries) - {"__pycache__/"}


@functools.lru_cache(maxsize=256)
def _subdirectories(names: frozenset[str]) -> list[str]:
    return [name for name in names if name.endswith("/")]


def stamp(path: str) -> Stamp:
    """It differs once a file has changed, or a directory has other names."""
    try:
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            return _names(path, status.st_ctime_ns)
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns, status.st_size


def _tree(directory: str, depth: int) -> Iterator[Stamp]:
    yield (names := stamp(directory))
    if depth and isinstance(names, frozenset):
        for name in _subdirectories(names):
            yield from _tree(f"{directory}/{name}", depth - 1)


def plugins() -> list[object]:
    """What is in the plugin directories. Ansible looks two levels down in those that are configured."""
    found: list[object] = []
    for loader in (*LOADERS, module_loader):
        stamps = list(map(stamp, added_directories(loader)))
        for directory in map(_expanded, loader.config):
            # Most are missing, and this is the cheap way to learn that.
            if os.access(directory, os.F_OK):
                stamps += _tree(directory, 2)
        # Once the main process has read these, its forks no longer do.
        found.append((stamps, bool(stamps) and has_read_short_names(loader)))
    return found


def state() -> list[int | None]:
    """pip changes a directory on `sys.path`, and `ansible-galaxy` that of a namespace."""
    times = list(map(_changed, sys.path))
    for path in AnsibleCollectionConfig.collection_paths:
        root = f"{path}/ansible_collections"
        if (changed := _changed(root)) is not None:
            times += [changed, *map(_changed, _namespaces(root, changed))]
    return times
