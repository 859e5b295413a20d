"""Draws the examined hosts as one tree, in which a shared hop appears once."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from ansible.utils.color import stringc

from .findings import Hop, Host

COLOURS = {"fast": "green", "slow": "yellow", "failed": "red", "unreachable": "red", "left alone": "cyan"}


@dataclass
class Node:
    # This hop, as each host that passes through it saw it.
    views: list[Hop] = field(default_factory=list)
    ends: list[Host] = field(default_factory=list)
    children: dict[str, Node] = field(default_factory=dict)


def draw(hosts: list[Host]) -> Iterator[str]:
    root = Node()
    for host in hosts:
        node = root
        for hop in host.hops:
            node = node.children.setdefault(f"{hop.host} ({hop.text})", Node())
            node.views.append(hop)
        if not host.hops:
            node = root.children.setdefault(host.name, Node())
        node.ends.append(host)
    yield "controller"
    yield from _branches(root, "")


def _branches(parent: Node, indent: str) -> Iterator[str]:
    for position, (label, node) in enumerate(parent.children.items(), 1):
        branch, below = ("└─ ", "   ") if position == len(parent.children) else ("├─ ", "│  ")
        parts = [label, ", ".join(_measures(node.views)), *map(_verdict, node.ends)]
        yield indent + branch + "  ".join(filter(None, parts))
        yield from _branches(node, indent + below)


def _measures(views: list[Hop]) -> Iterator[str]:
    # The host that came first waited for the whole of the dialling.
    hop = max(views, key=lambda view: view.connect_seconds or 0, default=None)
    if hop is None or hop.connect_seconds is None:
        if hop and hop.reached is not None:
            yield "forwards only" if hop.reached else "fails here"
        return
    if hop.transport:
        yield hop.transport
    yield hop.python or "no Python"
    yield f"connect {hop.connect_seconds * 1000:.0f} ms"
    if trips := [view.round_trip_seconds for view in views if view.round_trip_seconds is not None]:
        yield f"round trip {min(trips) * 1000:.1f} ms"


def _verdict(host: Host) -> str:
    text = {"fast": "fast path", "slow": f"slow path: {host.reason}", "left alone": host.reason}
    return str(stringc(f"[{text.get(host.status, host.status)}]", COLOURS[host.status]))
