"""Gives a host the connection that a task would get, by way of Ansible's own task executor."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ansible import constants as C
from ansible import context
from ansible.playbook.play import Play
from ansible.playbook.play_context import PlayContext
from ansible.plugins import loader as plugins
from ansible.template import Templar
from ansible.vars.hostvars import HostVars

from hopstack import _core
from hopstack._compat import commands
from hopstack._connection import takeover
from hopstack._connection.connection import Connection


class LeftAlone(Exception):
    """The host's connection is not one of ours."""

    def __init__(self, connection: str) -> None:
        super().__init__(f"hopstack leaves its connection, {connection}, to Ansible")
        self.connection = connection


@dataclass
class Ping:
    """A `ping` task on one host, ready to run."""

    connection: Connection
    requested: str
    task: Any
    templar: Any
    variables: dict[str, Any]

    def run(self) -> dict[str, Any]:
        variables = dict(self.variables)
        self.connection.update_vars(variables)
        if C.config.get_config_value("INTERPRETER_PYTHON", variables=variables) == "auto":
            variables["ansible_python_interpreter"] = "auto_silent"
        action = plugins.action_loader.get(
            "ansible.legacy.normal",
            task=self.task,
            connection=self.connection,
            play_context=self.connection.play_context,
            loader=self.task.get_loader(),
            templar=self.templar,
            shared_loader_obj=plugins,
        )
        try:
            return dict(action.run(task_vars=variables))
        finally:
            self.connection.close()


@dataclass
class Site:
    loader: Any
    inventory: Any
    variables: Any
    passwords: dict[str, str | None]

    def __post_init__(self) -> None:
        HostVars(inventory=self.inventory, variable_manager=self.variables, loader=self.loader)

    def prepare(self, host: Any) -> Ping:
        """Connects to nothing."""
        source = {"hosts": "all", "gather_facts": False, "tasks": [{"ansible.builtin.ping": {}}]}
        play = Play.load(source, variable_manager=self.variables, loader=self.loader)
        task = play.tasks[0].block[0]
        variables = self.variables.get_vars(play=play, host=host, task=task)
        templar = Templar(loader=self.loader, variables=variables)
        engine = commands.engine(templar)

        name = variables.get("ansible_connection")
        name = str(context.CLIARGS["connection"] if name is None else engine.template(name))
        if _core.plugin_for(name) is None:
            raise LeftAlone(name)

        play_context = PlayContext(play, self.passwords).set_task_and_variable_override(task, variables, engine)
        play_context.post_validate(engine)
        play_context.remote_addr = play_context.remote_addr or host.address

        load = takeover.loader(plugins.connection_loader.get_with_context)
        connection = commands.connection_for(task, play_context, name, engine, load)
        if not isinstance(connection, Connection):
            raise LeftAlone(name)
        return Ping(connection, name, task, templar, variables)
