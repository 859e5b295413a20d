"""What plugins and their loaders keep to themselves."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

from ansible.plugins import loader as loaders
from ansible.vars import plugins as vars_module

from .patches import Patches
from .version import BUILTIN, RELEASE

JINJA_LOADERS = (loaders.filter_loader, loaders.test_loader)


def options(plugin: Any) -> dict[str, Any]:
    values: dict[str, Any] = plugin._options
    return values


def path(plugin: Any) -> str:
    return str(getattr(plugin, "_original_path", ""))


def load_name(plugin: Any) -> str:
    """The name that its options are under."""
    return str(plugin._load_name)


def random_key(become: Any) -> str:
    return str(become._id)


def added_directories(loader: Any) -> list[str]:
    """Those of playbooks and roles."""
    return list(loader._extra_dirs)


def imported(loader: Any) -> list[str]:
    """The paths. A callback may be importing one in the results thread, so they are copied in one step."""
    return list(loader._module_cache)


def has_read_short_names(loader: Any) -> bool:
    return loader in JINJA_LOADERS and bool(loader._cached_non_collection_wrappers)


def vars_plugins() -> list[str]:
    """Those that Ansible asks, which it finds out when it first needs them."""
    if RELEASE < (2, 16, 4):
        if vars_module.cached_vars_plugin_order is None:
            vars_module._load_vars_plugins_order()
        return list(vars_module.cached_vars_plugin_order)
    if loaders.vars_loader._paths is None:
        vars_module._prime_vars_loader()
    return list(loaders.vars_loader._plugin_instance_cache)


def wrap_imports(patches: Patches, around: Callable[[str, str, Callable[[], ModuleType]], ModuleType]) -> None:
    """`around` gets the name and the path of each plugin that is about to be imported, and the import itself."""

    def wrapper(load: Callable[..., ModuleType]) -> Callable[..., ModuleType]:
        def load_module_source(loader: Any, *args: str, **kwargs: str) -> ModuleType:
            name, path = (*args, *kwargs.values())
            return around(name, path, lambda: load(loader, *args, **kwargs))

        return load_module_source

    patches.wrap(loaders.PluginLoader, "_load_module_source", wrapper)


def forget(loader: Any, modules: Iterable[ModuleType]) -> None:
    """Has the loader import these again."""
    ids = set(map(id, modules))
    paths = {path for path, module in loader._module_cache.items() if id(module) in ids}
    for forgotten in paths:
        del loader._module_cache[forgotten]
    if has_read_short_names(loader) and not paths.isdisjoint(
        map(path, loader._cached_non_collection_wrappers.values())
    ):
        loader._cached_non_collection_wrappers = {}


class Listings:
    """A loader lists each directory once, and Python remembers a missing one. Both miss what a later task writes."""

    def __init__(self) -> None:
        self._listed = [(loader, set(loader._searched_paths)) for _, loader in loaders.get_all_plugin_loaders()]
        self._tried = set(sys.path_importer_cache)

    def forget_newer(self) -> None:
        """Has the loaders list again what they have listed since, except ansible-core's own directories."""
        for loader, listed in self._listed:
            loader._searched_paths -= {path for path in loader._searched_paths - listed if not path.startswith(BUILTIN)}
        for entry in sys.path_importer_cache.keys() - self._tried:
            if sys.path_importer_cache[entry] is None and not entry.startswith(BUILTIN):
                del sys.path_importer_cache[entry]
            else:
                self._tried.add(entry)
