"""What the main process does for a play, so that its workers start with the work done."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator

from ansible import constants as C
from ansible.errors import AnsibleError
from ansible.plugins.loader import action_loader, become_loader, connection_loader, shell_loader

from hopstack._plugins import call_log, settings, versions

from . import failed_fork, jinja_plugins, safety
from . import versions as worker_versions
from .listings import Listings
from .patches import Patches

_plays: list[Patches] = []


def are_on() -> bool:
    return bool(_plays)


def before_the_play() -> Patches:
    patches = Patches()
    if versions.KNOWN and settings.value("caches"):
        worker_versions.spare_source_lines(patches)
    return patches


@contextlib.contextmanager
def for_one_play() -> Iterator[Patches]:
    patches = Patches()
    _plays.append(patches)
    try:
        # The inventory and the playbook live as long as the play, so collections need not visit them.
        gc.freeze()
        if versions.KNOWN:
            _prepare(patches)
        gc.freeze()
        yield patches
    finally:
        gc.unfreeze()
        _plays.pop().undo()


def _prepare(patches: Patches) -> None:
    failed_fork.install(patches)
    listings = Listings()
    if settings.value("caches"):
        from . import caches, lean_copy, quick_exit

        caches.install(patches)
        lean_copy.install(patches)
        quick_exit.install()
    _preload()
    listings.forget_newer()
    jinja_plugins.preload(patches)


def _preload() -> None:
    """Loads here, once, what every worker would otherwise load for itself."""
    for plugin in ("ssh", "local"):
        connection_loader.get(f"hopstack.core.{plugin}", class_only=True)
        safety.is_listed(f"hopstack.core.{plugin}")
    shell_loader.get("sh", class_only=True)
    become_loader.get("sudo", class_only=True)
    # A short name would settle every builtin action's, though a task may yet add one that takes its place.
    for action in ("normal", "command", "copy", "template"):
        action_loader.get(f"ansible.builtin.{action}", class_only=True)
    call_log.path()
    for kind, name in (("connection", settings.register("ssh")), ("shell", "sh")):
        C.config.get_plugin_vars(kind, name)
        # The task that uses a faulty setting reports it.
        with contextlib.suppress(AnsibleError, ValueError):
            C.config.get_plugin_options(kind, name, keys={"action": None})
    worker_versions.preload()
