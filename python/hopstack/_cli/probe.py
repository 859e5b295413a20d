"""Examines one host: dials its route a hop at a time, then runs `ping` as a task would."""

from __future__ import annotations

import tempfile
from typing import Any

from ansible import constants as C
from ansible.errors import AnsibleConnectionFailure, AnsibleError

from hopstack._plugins import call_log
from hopstack._plugins.target import Target

from . import advice, installation
from .findings import Hop, Host, Problem
from .site import LeftAlone, Ping, Site


def examine(site: Site, name: str) -> tuple[Host, list[Problem]]:
    host, problems = Host(name), []
    try:
        ping = site.prepare(site.inventory.get_host(name))
        if installation.is_transport_only() and not ping.requested.startswith("hopstack.core."):
            message = f"only hopstack's strategies take over the connection {ping.requested}"
            fix = f"Set ansible_connection to hopstack.core.{ping.connection.plugin}, or use hopstack.core.linear."
            problems.append(Problem("warning", message, fix))
            raise LeftAlone(ping.requested)
        with tempfile.NamedTemporaryFile(dir=C.DEFAULT_LOCAL_TMP) as log:
            call_log.write_to(log.name)
            _dial(ping.connection.target, host)
            _ping(ping, host, log.name)
    except LeftAlone as other:
        return Host(name, "left alone", str(other)), problems
    except AnsibleError as error:
        is_reached = bool(host.hops and host.hops[-1].reached) and not isinstance(error, AnsibleConnectionFailure)
        host.status, host.reason = "failed" if is_reached else "unreachable", str(error)
    if host.reason:
        problems.append(Problem("warning" if host.status == "slow" else "error", host.reason, advice.fix(host)))
    return host, problems


def _dial(target: Target, host: Host) -> None:
    steps = target.route.hops()
    host.hops = [Hop(step["host"], step["text"]) for step in steps]
    for length, hop in enumerate(host.hops, 1):
        try:
            place = target.describe(measure=True, route=target.route.prefix(length))
        except AnsibleError as error:
            hop.reached = False
            # A bastion need not run anything. The hop behind it shows whether it forwards.
            if [step["kind"] for step in steps[length - 1 : length + 1]] == ["ssh", "ssh"]:
                continue
            _blame(host.hops[:length], str(error))
            raise
        for earlier in host.hops[:length]:
            earlier.reached = True
        hop.transport = place["transport"] if steps[length - 1]["kind"] == "ssh" else None
        hop.python = place["agent"] and f"{place['agent']['executable']} {place['agent']['version']}"
        hop.connect_seconds, hop.round_trip_seconds = place["connect_seconds"], place["round_trip_seconds"]


def _blame(hops: list[Hop], message: str) -> None:
    """Of several hops that did not answer, the one that the error names is at fault."""
    named = next((hop for hop in hops if not hop.reached and f"{hop.host} ({hop.text})" in message), hops[-1])
    position = next(index for index, hop in enumerate(hops) if hop is named)
    for index, hop in enumerate(hops):
        hop.reached = None if index > position else index < position


def _ping(ping: Ping, host: Host, log: str) -> None:
    result = ping.run()
    if result.get("ping") != "pong":
        host.status, host.reason = "failed", f"ping failed: {_complaint(result)}"
        return
    calls = call_log.read(log)
    if any(call["fast"] for call in calls):
        host.status = "fast"
        return
    logged = next((call["reason"] for call in calls if call["reason"]), "the module ran as an ordinary command")
    host.status, host.reason = "slow", ping.connection._why_not_fast() or logged


def _complaint(result: dict[str, Any]) -> str:
    printed = str(result.get("module_stderr") or result.get("module_stdout") or result.get("msg")).strip()
    return printed.rpartition("\n")[2]
