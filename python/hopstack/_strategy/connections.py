"""The connection plugin as Ansible loads it, which knows the speed-ups that are on."""

from __future__ import annotations

import functools
import sys
from typing import Any

from hopstack import _speedups
from hopstack._compat import last_resorts
from hopstack._connection import connection, settings

TRANSPORT_MODE = f"{__package__}.transport_mode"


@functools.cache
def _reach_the_main_process() -> None:
    """Otherwise each task's worker would import hopstack again, and have no caches."""
    if TRANSPORT_MODE not in sys.modules and settings.value("caches"):
        last_resorts.import_in_main_process(TRANSPORT_MODE)


class Connection(connection.Connection):
    def why_off(self, speedup: str) -> str | None:
        off = _speedups.why_off(speedup)
        return off.reason if off else None

    def take_variables(self, variables: dict[str, Any], templar: Any) -> dict[str, Any]:
        if not self.requested:
            _reach_the_main_process()
        return super().take_variables(variables, templar)
