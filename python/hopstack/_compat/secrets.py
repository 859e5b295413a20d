"""From 2.22 on, Ansible keeps a list of secrets and masks them in all that it prints. Before that, none is known."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from .patches import Patches
from .version import VERSION

ARE_MASKED = VERSION >= (2, 22)
if ARE_MASKED:
    from ansible.module_utils import secrets


def masked(text: str) -> str:
    return str(secrets.mask_secrets(text)) if ARE_MASKED else text


def register(values: Iterable[str]) -> None:
    secrets.register_secrets(values)


def watch(patches: Patches) -> Callable[[], list[str]]:
    """Returns what gives the secrets that this process has learnt of since it was last asked."""
    if not ARE_MASKED:
        return list
    tracker = secrets._secret_masker.track_new_secrets()
    patches.on_undo(tracker.unregister)
    return lambda: list(map(str, tracker.flush()))
