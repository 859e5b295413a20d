"""Saves working out the options of connection, shell and become plugins again. The key is all that they read."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ansible import constants as C
from ansible.errors import AnsibleError
from ansible.plugins.shell import ShellBase

from hopstack._compat.patches import Patches

from . import Speedup

MAX_ENTRIES = 4096
_MUTABLE = (list, dict)
KINDS = ("connection", "shell", "become")
Options = dict[str, Any]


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
    definitions = C.config.get_configuration_definitions(kind, name)
    for option in definitions.keys() & {only} if only else definitions:
        definition = definitions[option]
        keywords, variables, environment, ini = (definition.get(key) or () for key in ("keyword", "vars", "env", "ini"))
        entries = (definition, *keywords, *variables, *environment, *ini)
        if "{{" in str(definition.get("default")) or any("deprecated" in entry for entry in entries):
            return None
        sources.keywords.extend([option, *definition.get("aliases", ()), *(entry["name"] for entry in keywords)])
        sources.variables.extend(entry["name"] for entry in variables)
        sources.environment.extend(entry["name"].encode() for entry in environment)
    return sources


@functools.cache
def _readers(kind: str, name: str) -> list[tuple[str, set[str]]]:
    """Each option, with the keywords and variables that can set it."""
    found = {option: _sources(kind, name, option) for option in C.config.get_configuration_definitions(kind, name)}
    return [(option, {*sources.keywords, *sources.variables}) for option, sources in found.items() if sources]


def _environment(sources: _Sources) -> Iterator[bytes | None]:
    return map(os.environ._data.get, sources.environment)  # type: ignore[attr-defined]


def _own_copy(value: Any) -> Any:
    return value.copy() if isinstance(value, _MUTABLE) else value


def _setting_reader(original: Callable[..., Any]) -> Callable[..., Any]:
    """For Ansible's own settings. A variable counts by its identity, since the setting gets its tags."""
    values: dict[tuple[Any, ...], tuple[Any, list[Any]]] = {}

    def get_config_value(config: str, *args: Any, variables: Any = None, **kwargs: Any) -> Any:
        sources = None if args or kwargs else _sources(None, None, config)
        given = list(map(variables.get, sources.variables)) if sources and variables else []
        if sources and all(value is None or isinstance(value, str | int) for value in given):
            key = (config, *_environment(sources), *map(id, given))
            if key not in values:
                if len(values) >= MAX_ENTRIES:
                    values.clear()
                # The entry keeps the variables alive, so that no id is used again.
                values[key] = original(config, variables=variables), given
            return _own_copy(values[key][0])
        return (
            original(config, *args, variables=variables, **kwargs) if variables else original(config, *args, **kwargs)
        )

    return get_config_value


def _resolver(original: Callable[..., Any]) -> Callable[..., Any]:
    resolved: dict[tuple[Any, ...], tuple[Options, Options, list[str]]] = {}

    @functools.lru_cache(maxsize=64)
    def with_nothing_given(kind: str, name: str, *_environment: bytes | None) -> tuple[Options, Options] | None:
        # An option may be required, or be set to nonsense that a variable overrides.
        with contextlib.suppress(AnsibleError, ValueError):
            return original(kind, name)  # type: ignore[no-any-return]
        return None

    def work_out(kind: str, name: str, keys: Any, variables: Any, base: Any, given: set[str]) -> Any:
        """Hosts differ in a few options only."""
        if not base:
            return original(kind, name, keys, variables)
        options, origins = map(dict, base)
        for option, names in _readers(kind, name):
            if not names.isdisjoint(given):
                options[option], origins[option] = C.config.get_config_value_and_origin(
                    option, plugin_type=kind, plugin_name=name, keys=keys, variables=variables
                )
        return options, origins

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
            base = with_nothing_given(plugin_type, name, *_environment(sources))
            options, origins = work_out(plugin_type, name, keys, variables, base, set(dict(given)))
            resolved[key] = options, origins, [name for name, value in options.items() if isinstance(value, _MUTABLE)]
        options, origins, mutable = resolved[key]
        return options | {option: options[option].copy() for option in mutable}, dict(origins)

    return resolve


def _bare(original: Callable[..., Options]) -> Callable[..., Any]:
    """`_resolver`, for a function that gives the options without their origins."""
    resolve = _resolver(lambda *args: (original(*args), {}))
    return lambda *args, **kwargs: resolve(*args, **kwargs)[0]


def _normalizer(original: Callable[[Any], None]) -> Callable[[Any], None]:
    def normalize_system_tmpdirs(shell: Any) -> None:
        if not all(path.startswith("/") and not path.endswith("/") for path in shell.get_option("system_tmpdirs")):
            original(shell)

    return normalize_system_tmpdirs


def install(patches: Patches) -> None:
    patches.wrap(C.config, "get_plugin_vars", _by_definitions)
    patches.wrap(C.config, "get_plugin_options_from_var", _by_definitions)
    # The origins came with 2.18.8 and 2.19.1.
    if hasattr(C.config, "get_plugin_options_and_origins"):
        patches.wrap(C.config, "get_plugin_options_and_origins", _resolver)
    else:
        patches.wrap(C.config, "get_plugin_options", _bare)
    patches.wrap(C.config, "get_config_value", _setting_reader)
    patches.wrap(ShellBase, "_normalize_system_tmpdirs", _normalizer)


SPEEDUP = Speedup(
    {
        "ansible.config.manager": """ConfigManager.get_config_value ConfigManager.get_config_value_and_origin
            ConfigManager.get_plugin_options ConfigManager.get_plugin_options_and_origins
            ConfigManager.get_plugin_options_from_var ConfigManager.get_plugin_vars ConfigManager._loop_entries""",
        "ansible.plugins.shell": "ShellBase._normalize_system_tmpdirs",
    },
    install,
)
