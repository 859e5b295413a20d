"""Examines one host: dials its route a hop at a time, then runs `ping` as a task would."""

from __future__ import annotations

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.loader import connection_loader

from hopstack import _core
from hopstack._connection.target import NoShell, Target

from . import advice, installation
from .causes import Finding
from .findings import Hop, Host, Problem
from .site import LeftAlone, Site


def examine(site: Site, name: str) -> Finding:
    finding, target, printed = Finding(Host(name)), None, ""
    host, problems = finding.host, finding.problems
    try:
        ping = site.prepare(site.inventory.get_host(name))
        if installation.is_transport_only() and not ping.requested.startswith("hopstack.core."):
            message = f"only hopstack's strategies take over the connection {ping.requested}"
            fix = f"Set ansible_connection to hopstack.core.{ping.connection.plugin}, or use hopstack.core.linear."
            problems.append(Problem("warning", message, fix))
            raise LeftAlone(ping.requested)
        target = ping.connection.target
        target.is_quiet = True
        try:
            _dial(target, host)
        except NoShell as error:
            ping.connection.hand_over(error)
            host.hops[-1].reached = True
        result = ping.run()
        if result.get("ping") != "pong":
            printed = str(result.get("module_stderr") or result.get("module_stdout") or result.get("msg")).strip()
            printed = printed.rpartition("\n")[2] if "Traceback" in printed else " ".join(printed.split())
            host.status, host.reason = "failed", f"ping failed: {printed}"
        elif reason := ping.connection.why_not_fast() or target.reason:
            host.status, host.reason, target.reason = "slow", reason.text, reason
        else:
            host.status = "fast"
    except LeftAlone as other:
        if _exists(other.connection):
            return Finding(Host(name, "left alone", str(other)), problems)
        host.reason = f"Ansible finds no connection {other.connection}"
        fix = "Correct ansible_connection or the transport, or install the collection that has it."
        return Finding(host, [Problem("error", host.reason, fix)])
    except AnsibleError as error:
        is_reached = bool(host.hops and host.hops[-1].reached) and not isinstance(error, AnsibleConnectionFailure)
        host.status, host.reason = "failed" if is_reached else "unreachable", str(error)
    if host.reason:
        problems.append(advice.problem(host, host.reason, target, printed))
    for hop, step in zip(host.hops, target.route.hops() if target and host.hops else (), strict=True):
        finding.address = step["address"] if hop.reached is False else finding.address
    return finding


def _exists(connection: str) -> bool:
    try:
        return bool(_core.plugin_for(connection) or connection_loader.has_plugin(connection))
    except AnsibleError:
        return False


def _dial(target: Target, host: Host) -> None:
    steps = target.route.hops()
    host.hops = [Hop(step["host"], step["text"]) for step in steps]
    for length, hop in enumerate(host.hops, 1):
        try:
            place, seconds = target.describe(measure=True, route=target.route.prefix(length))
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
        hop.connect_seconds, hop.round_trip_seconds = seconds, place["round_trip_seconds"]


def _blame(hops: list[Hop], message: str) -> None:
    """Of several hops that did not answer, the one that the error names is at fault."""
    named = next((hop for hop in hops if not hop.reached and f"{hop.host} ({hop.text})" in message), hops[-1])
    position = next(index for index, hop in enumerate(hops) if hop is named)
    for index, hop in enumerate(hops):
        hop.reached = None if index > position else index < position
