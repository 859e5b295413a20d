"""Pickles for workers. What a worker has already, and all that holds a vault password, goes by reference."""

from __future__ import annotations

import copyreg
import io
import pickle
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from ansible.inventory.host import Host
from ansible.parsing.dataloader import DataLoader
from ansible.parsing.vault import VaultLib, VaultSecret
from ansible.playbook.base import FieldAttributeBase
from ansible.playbook.block import Block
from ansible.playbook.play import Play
from ansible.playbook.role import Role
from ansible.vars.hostvars import HostVars
from ansible.vars.manager import VariableManager

# A worker needs a task's ancestors, but none of their other tasks.
_OTHER_TASKS = ("_block", "_rescue", "_always", "_task_blocks", "_handler_blocks", "_compiled_handler_blocks")
_NEVER_COPIED = (DataLoader, HostVars, Play, VariableManager, VaultSecret)

# By id() in the main process. A fork inherits this, and learns of later roles from the journal.
_shared: dict[int, Any] = {}


def _reference(key: int) -> Any:
    if key not in _shared:
        _shared[key] = Role.__new__(Role)
    return _shared[key]


def _without_other_tasks(parent: Any) -> dict[str, Any]:
    return {name: [] if name in _OTHER_TASKS else value for name, value in vars(parent).items() if name != "_ds"}


class Pickles:
    def __init__(self, play: Any, variable_manager: Any, loader: Any) -> None:
        secrets = [secret for _, secret in loader._vault.secrets or ()]
        # The play that runs is a copy, and its tasks still belong to the original.
        plays = [
            play,
            *(part._play for part in (*play.pre_tasks, *play.roles, *play.tasks, *play.post_tasks, *play.handlers)),
        ]
        known = [*plays, *play.roles, *secrets, variable_manager, variable_manager._hostvars, loader, loader._vault]
        _shared.update((id(item), item) for item in known)
        self._new_roles: list[Any] = []

    def close(self) -> None:
        _shared.clear()

    def dumps(self, value: Any) -> bytes:
        buffer = io.BytesIO()
        _Pickler(buffer, self._new_roles).dump(value)
        return buffer.getvalue()

    def new_roles(self) -> list[bytes]:
        """The roles that pickles so far refer to, and that older workers have not seen. `load_role` reads each."""
        pickles = []
        while self._new_roles:
            role = self._new_roles.pop()
            pickles.append(self.dumps((role, _without_other_tasks(role))))
        return pickles


def load_role(data: bytes) -> None:
    role, state = pickle.loads(data)
    vars(role).update(state)


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, new_roles: list[Any]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._new_roles = new_roles

    def reducer_override(self, item: Any) -> Any:
        if id(item) in _shared:
            return _reference, (id(item),)
        kind = type(item)
        if kind is Role:
            _shared[id(item)] = item
            self._new_roles.append(item)
            return _reference, (id(item),)
        if issubclass(kind, VaultSecret):
            # Up to 2.18, Ansible copies the secrets along with a vaulted value.
            for key, known in _shared.items():
                if isinstance(known, VaultSecret) and known.bytes == item.bytes:
                    return _reference, (key,)
        if issubclass(kind, _NEVER_COPIED):
            raise pickle.PicklingError(f"a {kind.__name__} is not copied to workers")
        if kind is MappingProxyType:
            return _read_only, (dict(item),)
        if kind is Host:
            # The hosts that have notified a handler concern the main process alone.
            return str, (item.name,)
        if issubclass(kind, FieldAttributeBase | VaultLib):
            state = _without_other_tasks(item) if kind is Block else vars(item)
            return copyreg.__newobj__, (kind,), state, None, None, _set_state  # type: ignore[attr-defined]
        return NotImplemented


def _read_only(mapping: dict[Any, Any]) -> Mapping[Any, Any]:
    return MappingProxyType(mapping)


def _set_state(item: Any, state: dict[str, Any]) -> None:
    vars(item).update(state)
