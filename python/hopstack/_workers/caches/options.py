"""The options of connection, shell and become plugins, by the values that they are worked out from."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ansible import constants as C

from ..patches import Patches

MAX_ENTRIES = 4096
_MUTABLE = (list, dict)
KINDS = ("connection", "shell", "become")


def _by_definitions(original: Callable[..., list[str]]) -> Callable[..., list[str]]:
    """For what follows from a plugin's definitions, which do not change once they are there."""
    cached = functools.cache(original)

    def lookup(kind: str, name: str, *more: str) -> list[str]:
        return list((cached if C.config.has_configuration_definition(kind, name) else original)(kind, name, *more))

    return lookup


class _Sources(NamedTuple):
    """Where options may come from, apart from ansible.cfg and the command line, which stay as they are."""

    keywords: list[str]
    variables: list[str]
    environment: list[bytes]


@functools.cache
def _sources(kind: str | None, name: str | None, only: str | None = None) -> _Sources | None:
    """None for options that do more than read: they render a default, or warn."""
    sources = _Sources([], [], [])
    for option, definition in C.config.get_configuration_definitions(kind, name).items():
        if only in (None, option):
            keywords, variables, environment, ini = (
                definition.get(key) or () for key in ("keyword", "vars", "env", "ini")
            )
            entries = (definition, *keywords, *variables, *environment, *ini)
            if "{{" in str(definition.get("default")) or any("deprecated" in entry for entry in entries):
                return None
            sources.keywords.extend([option, *definition.get("aliases", ()), *(entry["name"] for entry in keywords)])
            sources.variables.extend(entry["name"] for entry in variables)
            sources.environment.extend(entry["name"].encode() for entry in environment)
    return sources


def _environment(sources: _Sources) -> Iterator[bytes | None]:
    return map(os.environ._data.get, sources.environment)  # type: ignore[attr-defined]


def _own_copy(value: Any) -> Any:
    return value.copy() if isinstance(value, _MUTABLE) else value


def _setting_reader(original: Callable[..., Any]) -> Callable[..., Any]:
    """For Ansible's own settings, where no variable overrides them."""
    values: dict[tuple[Any, ...], Any] = {}

    def get_config_value(config: str, *args: Any, variables: Any = None, **kwargs: Any) -> Any:
        sources = None if args or kwargs else _sources(None, None, config)
        if not sources or (variables and any(name in variables for name in sources.variables)):
            return (
                original(config, *args, variables=variables, **kwargs)
                if variables
                else original(config, *args, **kwargs)
            )
        key = (config, *_environment(sources))
        if key not in values:
            values[key] = original(config)
        return _own_copy(values[key])

    return get_config_value


def _resolver(original: Callable[..., Any]) -> Callable[..., Any]:
    resolved: dict[tuple[Any, ...], tuple[dict[str, Any], dict[str, Any], list[str]]] = {}

    def resolve(plugin_type: str, name: str, keys: Any = None, variables: Any = None, direct: Any = None) -> Any:
        is_known = plugin_type in KINDS and C.config.has_configuration_definition(plugin_type, name)
        sources = _sources(plugin_type, name) if is_known and keys and not direct else None
        if not sources:
            return original(plugin_type, name, keys, variables, direct)
        given = [
            *(variables or {}).items(),
            *((keyword, keys[keyword]) for keyword in sources.keywords if keyword in keys),
        ]
        # Lists and vaulted values are rare here, and have no exact key.
        if not all(value is None or isinstance(value, str | int) or value in ([], [{}]) for _, value in given):
            return original(plugin_type, name, keys, variables, direct)
        key = (plugin_type, name, repr(given), *_environment(sources))
        if key not in resolved:
            if len(resolved) >= MAX_ENTRIES:
                resolved.clear()
            options, origins = original(plugin_type, name, keys, variables, direct)
            resolved[key] = options, origins, [name for name, value in options.items() if isinstance(value, _MUTABLE)]
        options, origins, mutable = resolved[key]
        return options | {option: options[option].copy() for option in mutable}, dict(origins)

    return resolve


def install(patches: Patches) -> None:
    patches.wrap(C.config, "get_plugin_vars", _by_definitions, "plugin_type", "name")
    patches.wrap(C.config, "get_plugin_options_from_var", _by_definitions, "plugin_type", "name", "variable")
    patches.wrap(
        C.config, "get_plugin_options_and_origins", _resolver, "plugin_type", "name", "keys", "variables", "direct"
    )
    patches.wrap(C.config, "get_config_value", _setting_reader, "config")
