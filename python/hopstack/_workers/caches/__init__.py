"""Caches for what every task works out again. Each key holds all that its value depends on.

No rendered value is cached, and no file that a task may have changed.
"""

from __future__ import annotations

from ..patches import Patches
from . import facts, jinja, keywords, options, payloads, plugins
from .shared import SharedCache


def install(patches: Patches) -> None:
    shared = SharedCache()
    jinja.install(patches, shared)
    payloads.install(patches, shared)
    plugins.install(patches)
    options.install(patches)
    keywords.install(patches)
    facts.install(patches)
