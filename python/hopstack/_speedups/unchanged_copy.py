"""Saves a `copy` or `template` that changes nothing both of its modules, and one of its two round trips.

The agent answers the `stat` itself, for a missing path, a directory or a small file on a local disk
(`_agent/runner/brief_stat.py`). If that shows the owner, group and mode that were asked for, `file` would change
nothing, and its result is made here. The keys of that result differ between versions and settings, so they come from
one real call with like arguments, which must have given what this would.
"""

from __future__ import annotations

import contextlib
import functools
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean
from ansible.plugins.action import ActionBase
from ansible.plugins.loader import module_loader
from ansible.utils.display import Display

from hopstack._compat.patches import Patches
from hopstack._compat.version import BUILTIN
from hopstack._connection.target import Result

from . import Speedup
from ._shared import SharedCache

Fields = dict[str, Any]

STAT, FILE = "ansible.legacy.stat", "ansible.legacy.file"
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
    """For one call of `file`. `found` is what the agent has just said of the destination."""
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


def _are_builtin(action: Any, module: str) -> bool:
    paths = (getattr(action, "_original_path", None), module_loader.find_plugin(module))
    return all(str(path).startswith(BUILTIN) for path in paths) and action._connection._shell.SHELL_FAMILY == "sh"


def _examiner(original: Callable[..., Any]) -> Callable[..., Any]:
    def execute_remote_stat(action: Any, *args: Any, **kwargs: Any) -> Any:
        if not _are_builtin(action, STAT):
            return original(action, *args, **kwargs)
        execute = action._execute_module
        lean = {"get_mime": False, "get_attributes": False, "hopstack_brief": True}
        action._execute_module = lambda module_args, **rest: execute(module_args=module_args | lean, **rest)
        try:
            found = original(action, *args, **kwargs)
        finally:
            del action._execute_module
        action._hopstack_file = found.pop("hopstack_file", None)
        return found

    return execute_remote_stat


def _executor(forms: SharedCache, original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def execute_module(action: Any, *args: Any, **kwargs: Any) -> Any:
        module, found = kwargs.get("module_name"), vars(action).pop("_hopstack_file", None)
        if not (found and module == FILE and _are_builtin(action, FILE)):
            return original(action, *args, **kwargs)
        with answered(forms, action._connection, kwargs["module_args"], found):
            return original(action, *args, **kwargs)

    return execute_module


def install(patches: Patches) -> None:
    patches.wrap(ActionBase, "_execute_remote_stat", _examiner)
    patches.wrap(ActionBase, "_execute_module", functools.partial(_executor, SharedCache()))


SPEEDUP = Speedup(
    {
        "ansible.module_utils.basic": """AnsibleModule.add_path_info AnsibleModule.load_file_common_arguments
            AnsibleModule.set_fs_attributes_if_different AnsibleModule.set_owner_if_different
            AnsibleModule.set_group_if_different AnsibleModule.set_mode_if_different
            AnsibleModule.set_context_if_different AnsibleModule.set_attributes_if_different""",
        "ansible.modules.file": """main additional_parameter_handling ensure_file_attributes get_state
            update_timestamp_for_file check_owner_exists check_group_exists""",
        "ansible.modules.stat": "main format_output",
        "ansible.plugins.action": "ActionBase._execute_remote_stat ActionBase._execute_module",
        # These read the agent's answer.
        "ansible.plugins.action.assemble": "ActionModule.run",
        "ansible.plugins.action.copy": "ActionModule._copy_file",
        "ansible.plugins.action.fetch": "ActionModule.run",
        "ansible.plugins.action.unarchive": "ActionModule.run",
    },
    install,
    needs="no_wrapper",
    # Before that, `stat` refuses an argument that it does not know.
    since=(2, 17),
)
