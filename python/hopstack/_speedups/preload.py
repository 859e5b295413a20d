"""Saves each worker loading ansible-core's usual plugins: the main process loads them once, before it forks.

Filters and tests are held ready, and given out only if no task has installed another, or a library that one imports.
"""

from __future__ import annotations

import importlib
import os
import sys
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ansible.plugins.loader import (
    action_loader,
    become_loader,
    connection_loader,
    filter_loader,
    shell_loader,
    test_loader,
)

from hopstack._compat import imports
from hopstack._compat.patches import Patches
from hopstack._compat.plugins import Listings
from hopstack._compat.templating import jinja_environment
from hopstack._compat.version import BUILTIN, VERSION

from . import Speedup

# These look for passlib when they are imported.
NEED_PASSLIB = (f"{BUILTIN}utils/encrypt.py", f"{BUILTIN}plugins/filter/core.py")


class _WithoutPasslib:
    """The modules that have not found it. They stay out of sight, so that a worker may import them anew."""

    def __init__(self) -> None:
        self._modules: dict[str, ModuleType] = {}

    def hide(self, names: set[str]) -> None:
        self._modules = {name: sys.modules[name] for name in names if imports.file_of(name) in NEED_PASSLIB}
        imports.drop(self._modules)
        for module in self._modules.values():
            filter_loader._module_cache.pop(module.__file__, None)

    def show(self) -> bool:
        """Whether they are still what an import would give."""
        if self._modules and (_has_passlib() or not sys.modules.keys().isdisjoint(self._modules)):
            return False
        imports.restore(self._modules)
        return True


_without_passlib = _WithoutPasslib()


def _has_passlib() -> bool:
    """Ansible looks for it once, when its filters are imported."""
    # It imports `crypt`, which is deprecated.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            importlib.import_module("passlib.hash")
        except Exception:
            return False
    return True


def _has_only_builtins(loader: Any) -> bool:
    """To find one short name, Ansible imports every plugin in every directory."""
    return not any(map(os.path.isdir, (*loader._extra_dirs, *map(os.path.expanduser, loader.config))))


def _hold_ready(patches: Patches, loader: Any, plugins: Any, *names: str, is_valid: Callable[[], bool]) -> None:
    """The loader gets them when it would have read its directories, so that a task can still add one."""
    if loader._cached_non_collection_wrappers or not _has_only_builtins(loader):
        return
    paths = loader._paths
    for name in names:
        plugins.get(name)
    ready, loader._cached_non_collection_wrappers, loader._paths = loader._cached_non_collection_wrappers, {}, paths

    def wrapper(_: Any) -> Callable[..., None]:
        def ensure_non_collection_wrappers(*args: Any, **kwargs: Any) -> None:
            if not loader._cached_non_collection_wrappers and _has_only_builtins(loader) and is_valid():
                loader._cached_non_collection_wrappers = ready
            type(loader)._ensure_non_collection_wrappers(loader, *args, **kwargs)

        return ensure_non_collection_wrappers

    patches.wrap(loader, "_ensure_non_collection_wrappers", wrapper)


def _load_filters_and_tests(patches: Patches) -> None:
    environment = jinja_environment()()
    environment.parse("")
    _hold_ready(patches, test_loader, environment.tests, "changed", "defined", is_valid=lambda: True)
    if filter_loader._cached_non_collection_wrappers:
        return
    before = set(sys.modules)
    _without_passlib.show()
    _hold_ready(patches, filter_loader, environment.filters, "bool", "list", is_valid=_without_passlib.show)
    _without_passlib.hide(set() if _has_passlib() else sys.modules.keys() - before)


def install(patches: Patches) -> None:
    listings = Listings()
    for plugin in ("ssh", "local"):
        connection_loader.get(f"hopstack.core.{plugin}", class_only=True)
    shell_loader.get("sh", class_only=True)
    become_loader.get("sudo", class_only=True)
    # A short name would settle every builtin action's, though a task may yet add one that takes its place.
    for action in ("normal", "command", "copy", "template"):
        action_loader.get(f"ansible.builtin.{action}", class_only=True)
    if VERSION >= (2, 19):
        from ansible.module_utils.common.json import Direction, get_module_decoder, get_module_encoder

        get_module_encoder("legacy", Direction.CONTROLLER_TO_MODULE)
        get_module_decoder("legacy", Direction.MODULE_TO_CONTROLLER)
    if VERSION >= (2, 21):
        from ansible._internal._task import UnifiedTaskResult

        for source_is_module in (False, True):
            UnifiedTaskResult.get_result_key_to_resolved_field_mapping(source_is_module=source_is_module)
    listings.forget_newer()
    _load_filters_and_tests(patches)


SPEEDUP = Speedup(
    {
        "ansible._internal._task": "UnifiedTaskResult.get_result_key_to_resolved_field_mapping",
        "ansible.plugins.loader": """Jinja2Loader._ensure_non_collection_wrappers PluginLoader._find_plugin_legacy
            PluginLoader._get_paths_with_context PluginLoader._load_module_source""",
    },
    install,
    switch=None,
)
