"""Caches for what every task works out again. Each key holds all that its value depends on.

No rendered value is cached, and no file that a task may have changed.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from ..patches import Patches
from . import (
    archives,
    facts,
    jinja,
    keywords,
    options,
    payloads,
    placeholders,
    plain,
    plugins,
    results,
    scopes,
    scripts,
    tags,
    vars_files,
)
from .shared import SharedCache


def _by_class(original: Callable[[Any], Any]) -> Callable[[Any], Any]:
    cached = functools.lru_cache(maxsize=256)(original)
    # A class is also asked for while it is being made.
    return lambda value: original(value) if isinstance(value, type) else cached(value.__class__)


def install(patches: Patches) -> None:
    shared = SharedCache()
    jinja.install(patches, shared)
    payloads.install(patches, shared)
    archives.install(patches)
    scripts.install(patches, shared)
    results.install(patches)
    plugins.install(patches)
    options.install(patches)
    keywords.install(patches)
    facts.install(patches)
    tags.install(patches)
    scopes.install(patches)
    placeholders.install(patches)
    plain.install(patches)
    vars_files.install(patches)
    # Pickling asks for these for each tag of each value in a task or a result.
    patches.wrap(dataclasses, "fields", _by_class)
