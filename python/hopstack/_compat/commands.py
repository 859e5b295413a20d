"""What the `hopstack` command needs of Ansible's executor, results and secrets."""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from ansible.executor.task_executor import TaskExecutor
from ansible.parsing.vault import FileVaultSecret, ScriptVaultSecret

from .patches import Patches, Wrapper
from .version import VERSION
from .workers import host_and_task


class _Executor(TaskExecutor):
    """The part of Ansible's executor that sets up a connection, without the worker that the rest of it needs."""

    # From 2.21 on, this is a property that reads the worker's context.
    _task: Any = None

    def __init__(self, task: Any, play_context: Any, load: Callable[..., Any]) -> None:
        self._task, self._play_context, self._new_stdin = task, play_context, None
        self._shared_loader_obj = SimpleNamespace(connection_loader=SimpleNamespace(get_with_context=load))


def connection_for(task: Any, play_context: Any, name: str, templar: Any, load: Callable[..., Any]) -> Any:
    """`load` stands for the connection loader's `get_with_context`."""
    executor, variables = _Executor(task, play_context, load), templar.available_variables
    executor._connection = executor._get_connection(variables, templar, name)
    executor._set_connection_options(variables, templar)
    return executor._connection


def before_each_connection(patches: Patches, check: Callable[[dict[str, Any], Any, str], None]) -> None:
    """`check` gets a task's variables, its templar and the name of its connection."""
    patches.before(TaskExecutor, "_get_connection", lambda _, *arguments: check(*arguments))


def engine(templar: Any) -> Any:
    """From 2.19 on, the executor works with the engine and actions with its wrapper."""
    return getattr(templar, "_engine", templar)


def load_site(command: Any) -> tuple[Any, ...]:
    """The loader, the inventory and the variable manager."""
    return tuple(command._play_prereqs())


def wrap_password_files(patches: Patches, wrapper: Wrapper) -> None:
    for secret in (FileVaultSecret, ScriptVaultSecret):
        patches.wrap(secret, "_read_file", wrapper)


def role_name(task: Any) -> str | None:
    return str(task._role.get_name()) if task._role else None


def ciphertext(value: object) -> str | None:
    return str(value._ciphertext) if hasattr(value, "_ciphertext") else None


def uncensored(result: Any) -> tuple[Any, Any, dict[str, Any], bool]:
    """Of a result that is on its way to callbacks: the host, the task, the values, and whether any is to be hidden."""
    if VERSION >= (2, 21):
        return *host_and_task(result), result.utr.as_result_dict(), bool(result.utr.no_log)
    values = result._return_data if VERSION >= (2, 19) else result._result
    items = values["results"] if isinstance(values.get("results"), list) else ()
    no_log = any(isinstance(part, dict) and part.get("_ansible_no_log") for part in (values, *items))
    return *host_and_task(result), values, no_log
