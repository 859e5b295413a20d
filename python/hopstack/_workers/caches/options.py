"""The options of connection, shell and become plugins, by the values that they are worked out from."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any

from ansible import constants as C

from ..patches import Patches

MAX_ENTRIES = 4096
KINDS = ("connection", "shell", "become")


def _by_definitions(original: Callable[..., list[str]]) -> Callable[..., list[str]]:
    """For what follows from a plugin's definitions, which do not change once they are there."""
    cached = functools.cache(original)

    def lookup(kind: str, name: str, *more: str) -> list[str]:
        return list((cached if C.config.has_configuration_definition(kind, name) else original)(kind, name, *more))

    return lookup


@functools.cache
def _sources(kind: str, name: str) -> tuple[tuple[str, ...], tuple[bytes, ...]] | None:
    """The keywords and environment variables that a plugin's options read. None if they do more than read."""
    keywords, environment = [], []
    for option, definition in C.config.get_configuration_definitions(kind, name).items():
        entries = [entry for source in ("vars", "env", "ini", "keyword") for entry in definition.get(source) or ()]
        if "{{" in str(definition.get("default")) or any("deprecated" in entry for entry in (definition, *entries)):
            return None
        keywords += [option, *definition.get("aliases", ()), *(entry["name"] for entry in definition.get("keyword", ()))]
        environment += [entry["name"].encode() for entry in definition.get("env") or ()]
    return tuple(keywords), tuple(environment)


def _resolver(original: Callable[..., Any]) -> Callable[..., Any]:
    resolved: dict[tuple[Any, ...], tuple[dict[str, Any], dict[str, Any]]] = {}

    def get_plugin_options_and_origins(plugin_type: str, name: str, keys: Any = None, variables: Any = None, direct: Any = None) -> Any:
        sources = plugin_type in KINDS and C.config.has_configuration_definition(plugin_type, name) and _sources(plugin_type, name)
        given = [*(variables or {}).items(), *((keyword, keys[keyword]) for keyword in sources[0] if keyword in keys)] if sources and keys else []
        # Lists and vaulted values are rare here, and have no exact key.
        if not given or direct or not all(value is None or isinstance(value, str | int) or value in ([], [{}]) for _, value in given):
            return original(plugin_type, name, keys, variables, direct)
        environment = os.environ._data  # type: ignore[attr-defined]
        key = (plugin_type, name, repr(given), *map(environment.get, sources[1]))  # type: ignore[index]
        if key not in resolved:
            if len(resolved) >= MAX_ENTRIES:
                resolved.clear()
            resolved[key] = original(plugin_type, name, keys, variables, direct)
        options, origins = resolved[key]
        return {option: value.copy() if isinstance(value, list | dict) else value for option, value in options.items()}, dict(origins)

    return get_plugin_options_and_origins


def install(patches: Patches) -> None:
    patches.wrap(C.config, "get_plugin_vars", _by_definitions, "plugin_type", "name")
    patches.wrap(C.config, "get_plugin_options_from_var", _by_definitions, "plugin_type", "name", "variable")
    patches.wrap(C.config, "get_plugin_options_and_origins", _resolver, "plugin_type", "name", "keys", "variables", "direct")
