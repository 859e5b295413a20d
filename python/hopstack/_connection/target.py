"""One task's target: its route, and the calls made along it."""

from __future__ import annotations

import functools
import time
from typing import TYPE_CHECKING, Any

from ansible import constants as C
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.utils.display import Display

from hopstack import _core, _process
from hopstack._compat import secrets
from hopstack._compat.connection import is_action, is_verbose

from . import broker, call_log
from .become import Escalations
from .inventory import Inventory, Scope
from .reasons import Reason
from .scratch import Scratch

if TYPE_CHECKING:
    from hopstack._agent.messages import FileStep, Hello
    from hopstack._protocol import Action, Measures, Outcome, Place, Request

    from .answers import Answers

display = Display()
Result = tuple[int, bytes, bytes]
# A shell's status for a command that it lacks.
NOT_FOUND = 127


class Refusal(AnsibleError):
    """A hop of the route has refused, in a way that is a command's result and not an unreachable host."""


class NoShell(AnsibleConnectionFailure):
    """A login takes none of hopstack's commands. Nothing has run."""


class Target:
    def __init__(
        self, scope: Scope, keywords: dict[str, Any], connection: str, options: dict[str, Any], shell: Any
    ) -> None:
        # `meta` runs with the host's own variables, whatever it delegates to.
        delegate = None if is_action(keywords.get("action"), "meta") else keywords.get("delegate_to")
        self.host = str(scope.variables.get("inventory_hostname", "localhost"))
        self.name = str(delegate or self.host)
        self.scratch = Scratch()
        self.escalations = Escalations(shell)
        timeouts = (options.get(name) for name in ("timeout", "container_timeout", "become_success_timeout"))
        self.escalations.timeout = next((timeout for timeout in timeouts if timeout and timeout > 0), C.DEFAULT_TIMEOUT)
        # Of the latest call, for `hopstack doctor`: why it left the fast path, and what the core raised.
        self.reason: Reason | None = None
        self.fault: Exception | None = None
        # Of the latest call to run something, unless that raised.
        self.outcome: Outcome | None = None
        self.has_called = False
        self.answers: Answers | None = None
        # For a caller that reports the faults itself.
        self.is_quiet = False
        self._system_ssh: str | None = None
        self._connection = connection
        self._keywords = keywords
        self._options = options
        self._told: str | None = None
        self._inventory = Inventory(scope, keywords, delegate, self.escalations)
        self._inventory.known[_core.plugin_for(connection) or ""] = options

    @functools.cached_property
    def route(self) -> _core.Route:
        try:
            route = _core.resolve(self.name, self._connection, C.DEFAULT_TRANSPORT, self._inventory)
        except _core.Unreachable as error:
            raise AnsibleConnectionFailure(f"No route to {self.name}: {error}") from None
        if is_verbose(3):
            display.vvv(f"hopstack route: {route}", host=self.name)
        return route

    @functools.cached_property
    def agent(self) -> Hello | None:
        """What the agent at the end of the route says of itself. It is dialled if need be."""
        try:
            return self.describe()[0]["agent"]
        except Refusal:
            # The command that the action has built meets it again, and takes it for its result.
            return None

    def describe(
        self, become: Any = None, measure: bool = False, route: _core.Route | None = None
    ) -> tuple[Place, float]:
        """The end of the route, and the seconds that it took to dial."""
        start = time.time()
        outcome, stdout, stderr = self.send({"describe": {"measure": measure}}, become=become, route=route)
        self.log("connect", start, outcome)
        if outcome["refusal"]:
            raise Refusal(outcome["refusal"])
        if not outcome["place"]:
            printed = (stderr or stdout).decode(errors="replace").strip()
            raise AnsibleError(f"{become.name} refused to become {become.get_option('become_user')}: {printed}")
        return outcome["place"], outcome["connect_seconds"]

    def call(
        self, kind: str, action: Action, data: bytes = b"", become: Any = None, reason: Reason | None = None
    ) -> Result:
        # A host that has no route makes no call.
        route, start = self.route, time.time()
        measures, self.reason, self.outcome = call_log.UNFINISHED, reason, None
        try:
            outcome, stdout, stderr = self.send(action, data, become, self.scratch.take(), route)
            measures = self.outcome = outcome
            if outcome["reason"]:
                self.reason = Reason(outcome["reason"], outcome["fix"])
        except NoShell as error:
            self.reason = Reason(str(error))
            raise
        finally:
            if self.reason:
                display.vvv(f"hopstack runs this module the slow way: {self.reason.text}", host=self.name)
                measures = measures.copy()
                measures["reason"], measures["fix"] = self.reason
            self.log(kind, start, measures)
        if outcome["refusal"]:
            self.tell(outcome["refusal"])
        elif outcome["fix"] and outcome["code"] == NOT_FOUND:
            self.tell(f"{self.name}: {outcome['reason']}. {outcome['fix']}")
        return outcome["code"], stdout, stderr

    def tell(self, text: str) -> None:
        """What the task's result cannot say, since that has to be as under the plugin that hopstack replaces."""
        if text != self._told and not self.is_quiet:
            self.escalations.notice(text)
            self._told = text

    def send(
        self,
        action: Action,
        data: bytes = b"",
        become: Any = None,
        scratch: tuple[list[FileStep], bytes] = ([], b""),
        route: _core.Route | None = None,
    ) -> tuple[Outcome, bytes, bytes]:
        steps, contents = scratch
        route = self.route if route is None else route
        request: Request = {**self.request(action, become), "steps": steps}
        if secrets.ARE_MASKED and broker.log_path():
            request["secrets"] = [name for name in self._names(route, request) if secrets.masked(name) != name]
        self.has_called = True
        try:
            result = broker.client().call(route, request, contents, data, self.escalations)
        except (_core.Unreachable, _core.Failed) as error:
            self.fault = error
            broker.exit_if_orphaned()
            unreachable = NoShell if isinstance(error, _core.NoShell) else AnsibleConnectionFailure
            raise (AnsibleError if isinstance(error, _core.Failed) else unreachable)(str(error)) from None
        if result[0]["system_ssh"] not in (None, self._system_ssh):
            self._system_ssh = result[0]["system_ssh"]
            display.vvv(f"hopstack logs in with the system's ssh, because of {self._system_ssh}", host=self.name)
        return result

    def _names(self, route: _core.Route, request: Request) -> list[str]:
        """The user's text that the broker's log may have."""
        escalation = request["escalation"]
        hops = [text for hop in route.hops() for text in (hop["host"], hop["text"])]
        return [self.name, *hops, *([escalation[1]["user"]] if escalation else [])]

    def request(self, action: Action, become: Any = None) -> Request:
        limits = {name: self._options[name] for name in _process.LIMITS}
        for name, value in limits.items():
            if value is not None and not 0 < value < 2**31:
                raise AnsibleError(f"hopstack_{name} must be a whole number above 0, and is {value}")
        is_once = "command" in action and action["command"]["once"]
        escalation = (self.name, self.escalations.describe(become, is_once)) if become else None
        return {"action": action, "limits": limits, "escalation": escalation}

    def log(self, kind: str, start: float, outcome: Measures) -> None:
        if path := call_log.path():
            route = str(self.route) if "route" in self.__dict__ else ""
            task = str(self._keywords.get("name") or self._keywords.get("action") or "")
            call_log.append(path, start, outcome, host=self.host, task=task, route=route, kind=kind)
