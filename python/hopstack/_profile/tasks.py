"""What the profile needs to know of a task."""

from __future__ import annotations

import re
from typing import Any

from ansible import constants as C

from hopstack._compat.commands import role_name

from .records import Task

# These choose the items, or only report on them.
BESIDE_THE_MODULE = ("args", "changed_when", "failed_when", "loop", "loop_control", "name", "when")


def _looped_option(task: Any) -> str | None:
    if task.loop is None:
        return None
    item = re.escape(str(task.loop_control.loop_var if task.loop_control else "item"))
    keywords = {name: value for name, value in task.dump_attrs().items() if name not in BESIDE_THE_MODULE}
    options = {str(name): str(value) for name, value in task.args.items()}
    varying = [name for name, value in options.items() if re.search(rf"\b{item}\b", value)]
    if len(varying) != 1 or re.search(rf"\b{item}\b", str([keywords, task.get_vars()])):
        return None
    return varying[0] if re.fullmatch(rf"{{{{\s*{item}\s*}}}}", options[varying[0]]) else None


def describe(task: Any, name: str, play: str) -> Task:
    action = re.sub(r"^ansible\.(builtin|legacy)\.", "", str(task.action))
    return Task(
        name=name,
        action=action,
        role=role_name(task),
        play=play,
        looped_option=_looped_option(task),
        is_throttled=bool(task.throttle),
        is_gathering=(action, name, C.DEFAULT_GATHERING) == ("gather_facts", "Gathering Facts", "implicit"),
    )
