"""Gathers the problems of many hosts, so that each cause is told once."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace

from .findings import Host, Problem


@dataclass
class Finding:
    host: Host
    problems: list[Problem] = field(default_factory=list)
    # Of the hop at which the route broke: its address, or its container's name.
    address: str | None = None


def _generalised(text: str, finding: Finding) -> str:
    for name, placeholder in ((finding.host.name, "HOST"), (finding.address, "ADDRESS")):
        text = re.sub(rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)", placeholder, text) if name else text
    return text


def _by_hop(findings: list[Finding]) -> list[tuple[Finding, Problem]]:
    """The hosts behind a broken hop share its problem, whichever variable of theirs names the hop."""
    shared: dict[object, tuple[Finding, Problem]] = {}
    for finding in findings:
        broken = next((hop for hop in finding.host.hops if hop.reached is False), None)
        for problem in finding.problems:
            key = (broken.host, broken.text, problem.message.partition("; ")[0]) if broken else id(problem)
            shared.setdefault(key, (finding, problem))[1].hosts.append(finding.host.name)
    return list(shared.values())


def gather(findings: list[Finding]) -> list[Problem]:
    """Problems that differ only in each host's own name and address become one, with `HOST` and `ADDRESS` for those."""
    alike: dict[tuple[str, str], list[Problem]] = {}
    for finding, problem in _by_hop(findings):
        is_own = len(problem.hosts) == 1 and all(
            hop.host == finding.host.name for hop in finding.host.hops if hop.reached is False
        )
        message, fix = (_generalised(text, finding) if is_own else text for text in (problem.message, problem.fix))
        alike.setdefault((message, fix), []).append(problem)
    problems = []
    for (message, fix), group in alike.items():
        is_same = len({(problem.message, problem.fix) for problem in group}) == 1
        wording = group[0] if is_same else replace(group[0], message=message, fix=fix)
        problems.append(replace(wording, hosts=[name for problem in group for name in problem.hosts]))
    return problems
