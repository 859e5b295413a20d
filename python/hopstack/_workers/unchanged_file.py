"""Spares `copy` its call of `file`, where the `stat` just before shows that the call would change nothing.

The form of `file`'s result differs between versions and settings, so it is taken from a real call with like arguments.
"""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean
from ansible.utils.display import Display

from hopstack._plugins.target import Result

from .caches.shared import SharedCache

Fields = dict[str, Any]

ECHOED = ("dest", "_original_basename", "owner", "group", "mode")
UNUSED = ("_ansible_tmpdir", "_ansible_remote_tmp")
SWITCHES = ("recurse", "force", "unsafe_writes")
# With any other argument, the module may have more to compare.
ARGUMENTS = frozenset((*ECHOED, *SWITCHES, "state"))
# The module's `invocation`, where the task gives nothing.
DEFAULTS = {
    **dict.fromkeys(("_diff_peek", "src", "access_time", "modification_time", "owner", "group", "mode", "attributes")),
    **dict.fromkeys(("seuser", "serole", "setype", "selevel")),
    **dict.fromkeys(("access_time_format", "modification_time_format"), "%Y%m%d%H%M.%S"),
    **dict.fromkeys(SWITCHES, False),
    "follow": True,
    "state": "file",
}
OCTAL = re.compile("[0-7]{1,5}")


def _asks_for_nothing(arguments: Fields, found: Fields) -> bool:
    given = {name: value for name, value in arguments.items() if value is not None and not name.startswith("_ansible_")}
    mode = given.get("mode", found["mode"])
    if isinstance(mode, str) and OCTAL.fullmatch(mode):
        mode = int(mode, 8)
    return (
        ARGUMENTS.issuperset(given)
        and all(isinstance(value, str | int) and str(value).isascii() for value in given.values())
        and isinstance(given.get("_original_basename"), str)
        and (given.get("dest"), given.get("state")) == (found["path"], "file")
        and given.get("owner") in (None, found["owner"], str(found["uid"]))
        and given.get("group") in (None, found["group"], str(found["gid"]))
        and isinstance(mode, int)
        and f"0{mode:03o}" == found["mode"]
    )


def _filled(form: Fields, arguments: Fields, found: Fields) -> Fields:
    """The form may be another host's, so it gives keys and their order, and no value."""
    place = {"path": found["path"]}
    echo = DEFAULTS | {name: arguments[name] for name in ECHOED if name in arguments} | place
    for name in filter(arguments.__contains__, SWITCHES):
        echo[name] = None if arguments[name] is None else boolean(arguments[name])
    order = dict.fromkeys(filter(echo.__contains__, form["invocation"]["module_args"] if "invocation" in form else ()))
    values = found | {"changed": False, "state": "file"}
    optional = {"diff": {"before": place, "after": place}, "invocation": {"module_args": order | echo}}
    return {key: (values | optional)[key] for key in form} | values


@contextlib.contextmanager
def answered(forms: SharedCache, connection: Any, arguments: Fields, found: Fields) -> Iterator[None]:
    """For one call of `file`. `found` is what the agent has just said of the destination (`_agent/brief_stat.py`)."""
    send = connection.exec_command

    def exec_command(command: str, in_data: bytes | None = None, sudoable: bool = True) -> Result:
        # Ansible has added its own settings to the arguments by now.
        kind = b"file %a" % [name if name in ECHOED + UNUSED else (name, value) for name, value in arguments.items()]
        if in_data and (form := forms.find(kind)):
            Display().vvv("hopstack does not run this module: it would change nothing", host=connection.target.name)
            return 0, json.dumps(_filled(json.loads(form), arguments, found)).encode(), b""
        code, stdout, stderr = send(command, in_data, sudoable)
        with contextlib.suppress(AttributeError, KeyError, TypeError, ValueError):
            real = json.loads(stdout)
            if not code and not stderr and _filled(real, arguments, found) == real:
                forms.add(kind, json.dumps(real).encode())
        return code, stdout, stderr

    if _asks_for_nothing(arguments, found):
        connection.exec_command = exec_command
    try:
        yield
    finally:
        vars(connection).pop("exec_command", None)
