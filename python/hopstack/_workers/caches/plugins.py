"""Plugin look-ups, by name and by the directories that a loader has."""

from __future__ import annotations

import functools
import glob
import os
import re
from collections.abc import Callable, Iterator
from typing import Any

from ansible.plugins import loader as plugin_loader
from ansible.plugins.loader import PluginLoader, connection_loader
from ansible.utils.display import Display

from ..patches import Patches
from ..safety import BUILTIN

LISTED = (f"{BUILTIN}plugins/action", f"{BUILTIN}modules")
_ANY_EXTENSION = re.compile(r"\w+\.\*")

display = Display()


def _finder(original: Callable[..., Any]) -> Callable[..., Any]:
    found: dict[tuple[Any, ...], Any] = {}

    def find_plugin_with_context(
        loader: Any,
        name: str,
        mod_type: str = "",
        ignore_deprecated: bool = False,
        check_aliases: bool = False,
        collection_list: list[str] | None = None,
    ) -> Any:
        key = (loader.subdir, len(loader._extra_dirs), name, mod_type, check_aliases, tuple(collection_list or ()))
        if key in found:
            return found[key]
        context = original(loader, name, mod_type, ignore_deprecated, check_aliases, collection_list)
        # A task may yet install a plugin that is missing, but not into ansible-core.
        is_final = context.resolved or all(tried.startswith("ansible.builtin.") for tried in context.redirect_list)
        says_something = ignore_deprecated or context.deprecated or context.error_list or context.import_error_list
        if is_final and not says_something and (display.verbosity < 2 or len(context.redirect_list) < 2):
            found[key] = context
        return context

    return find_plugin_with_context


def _lister(original: Callable[..., Any]) -> Callable[..., Any]:
    """Ansible lists the connection plugins each time it reads a host's facts."""
    paths: dict[int, list[str]] = {}

    def all_plugins(*args: Any, **kwargs: Any) -> Any:
        if args or kwargs != {"path_only": True}:
            return original(*args, **kwargs)
        directories = len(connection_loader._extra_dirs)
        if directories not in paths:
            paths[directories] = list(original(path_only=True))
        return iter(paths[directories])

    return all_plugins


@functools.cache
def _by_stem(directory: str) -> dict[str, list[str]]:
    paths: dict[str, list[str]] = {}
    for name in filter(lambda name: "." in name, os.listdir(directory)):
        paths.setdefault(name.partition(".")[0], []).append(f"{directory}/{name}")
    return paths


def _iglob(pattern: str) -> Iterator[str]:
    """Ansible looks among its own actions and modules for each module's name, in each worker."""
    directory, name = os.path.split(pattern)
    if directory in LISTED and _ANY_EXTENSION.fullmatch(name):
        return iter(_by_stem(directory).get(name[:-2], ()))
    return glob.iglob(pattern)


def install(patches: Patches) -> None:
    parameters = ("self", "name", "mod_type", "ignore_deprecated", "check_aliases", "collection_list")
    patches.wrap(PluginLoader, "find_plugin_with_context", _finder, *parameters)
    patches.wrap(connection_loader, "all", _lister)
    patches.override(plugin_loader, "glob", iglob=_iglob)
    for directory in LISTED:
        _by_stem(directory)
