"""Sends each result to the command. A callback plugin would not do, since it cannot see a `no_log` task's."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Set
from typing import Any

from ansible.executor.task_queue_manager import TaskQueueManager

from hopstack._compat import commands, secrets
from hopstack._compat.connection import is_action
from hopstack._compat.patches import Patches

from .channel import Finished, Recorded, Registered, Started
from .records import Record

STATUSES = {f"v2_runner_on_{status}": status for status in ("ok", "failed", "skipped", "unreachable")}


def _plain(value: Any) -> Any:
    """What JSON has no form for: a vaulted value, which stays encrypted, a warning, a set, a date."""
    if vaulted := commands.ciphertext(value):
        return vaulted
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set):
        return sorted(map(str, value))
    return str(value.event.msg if hasattr(value, "event") else value)


def _text(value: object) -> str:
    """Output that is not UTF-8 arrives as lone surrogates, which the core does not take."""
    return str(value).encode(errors="xmlcharrefreplace").decode()


class Recorder:
    def __init__(self, send: Callable[[object], None], new_secrets: Callable[[], list[str]]) -> None:
        self._send, self._new_secrets = send, new_secrets
        self._play: Any = None

    def observe(self, _manager: Any, event: str, *args: Any, **_kwargs: Any) -> None:
        if new := self._new_secrets():
            self._send(Registered(new))
        if event in STATUSES:
            self._send(Recorded(self._record(STATUSES[event], *commands.uncensored(args[0]))))
        elif event == "v2_playbook_on_play_start":
            self._play = args[0]
        elif event in ("v2_playbook_on_task_start", "v2_playbook_on_handler_task_start") and not args[0].implicit:
            self._send(Started(_text(args[0].get_name())))
        elif event == "v2_playbook_on_stats":
            self._send(Finished())

    def _record(self, status: str, host: Any, task: Any, result: dict[str, Any], no_log: bool) -> Record:
        source = task.get_path()
        play, name = _text(self._play.get_name()), _text(task.get_name())
        # A file that a task writes and includes may have another name in each run.
        identity = (self._play.get_path(), commands.role_name(task), task.action, source.rpartition(":")[2])
        return {
            "place": {"play": play, "task": name, "host": _text(host.name), "source": _text(source)},
            "id": ascii(identity),
            "status": "changed" if status == "ok" and result.get("changed") else status,
            "result": _text(json.dumps(result, default=_plain, ensure_ascii=False, skipkeys=True)),
            "no_log": no_log or bool(task.no_log),
            "is_rendered": is_action(task.action, "debug", "set_fact"),
        }


def install(patches: Patches, send: Callable[[object], None]) -> None:
    patches.before(TaskQueueManager, "send_callback", Recorder(send, secrets.watch(patches)).observe)
