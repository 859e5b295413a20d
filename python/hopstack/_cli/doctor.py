"""`hopstack doctor`: checks the installation, then examines the hosts in parallel and reports."""

from __future__ import annotations

import multiprocessing
import signal
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import asdict

from ansible import constants as C
from ansible import context
from ansible.release import __version__ as ansible_version
from ansible.utils.color import stringc

from hopstack import _core, _speedups
from hopstack._compat.connection import leave_the_terminal_if_workers_do

from . import causes, installation, playbook_command, probe
from .base import PROBLEM, Base, unparsed
from .findings import Host, Problem
from .main import version
from .site import Site

FORKS = 20
_site: Site


class Command(Base):
    name = "hopstack doctor"
    usage = "[PATTERN] [--json] [options]"
    description = (
        "Check the installation and the settings, connect along the route of every host that matches PATTERN, "
        "run the ping module there, and print the site as a tree. Each problem comes with its fix."
    )
    statuses = "0 no errors, though perhaps warnings; 1 errors; 2 the command line is unusable, or no host matches."

    def add_arguments(self) -> None:
        add = self.parser.add_argument
        add("pattern", metavar="PATTERN", nargs="?", default="all", help="the hosts to examine (default=all)")
        add("--json", action="store_true", help="print the findings as JSON")
        forks = max(FORKS, C.DEFAULT_FORKS)
        add("-f", "--forks", type=int, default=forks, help="hosts to examine at once (default=%(default)s)")

    def perform(self, site: Site) -> int:
        names = [host.name for host in self.hosts(site)]
        fix = "Ansible's warnings give the cause. Mend that source, or take it out of -i or `inventory`."
        problems = [Problem("error", unparsed(source), fix) for source in self.unparsed]
        problems += installation.settings(len(names))
        findings = []
        if missing := installation.collection():
            problems.insert(0, missing)
        else:
            problems += filter(None, [playbook_command.check()])
            findings = _examine_all(site, names) if names else []
        problems += causes.gather(findings)
        hosts = [finding.host for finding in findings]
        off = {name: why.reason for name, why in _speedups.all_off().items()}
        if context.CLIARGS["json"]:
            found = {"hosts": list(map(asdict, hosts)), "problems": list(map(asdict, problems))}
            self.write({"hopstack": version(), "ansible_core": ansible_version, **found, "speedups_off": off})
        else:
            self.write("\n".join(_report(hosts, problems, off)))
        return PROBLEM if any(problem.severity == "error" for problem in problems) else 0


def _examine_all(site: Site, names: list[str]) -> list[causes.Finding]:
    """In forks, as Ansible's templating and module building are not made for threads."""
    forks = min(context.CLIARGS["forks"], len(names))
    pool = ProcessPoolExecutor(forks, multiprocessing.get_context("fork"), _enter_fork, (site,))
    try:
        futures = [pool.submit(_examine, name) for name in names]
        _progress(f"Examined 0 of {len(names)} hosts")
        for done, _ in enumerate(as_completed(futures), 1):
            _progress(f"Examined {done} of {len(names)} hosts")
        return [future.result() for future in futures]
    except BaseException:
        for fork in multiprocessing.active_children():
            fork.terminate()
        raise
    finally:
        _progress("")
        pool.shutdown(cancel_futures=True)


def _enter_fork(site: Site) -> None:
    global _site  # noqa: PLW0603
    _site = site
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    _core.end_with_parent()
    leave_the_terminal_if_workers_do()


def _examine(name: str) -> causes.Finding:
    return probe.examine(_site, name)


def _progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)


def _report(hosts: list[Host], problems: list[Problem], off: dict[str, str]) -> Iterator[str]:
    yield f"hopstack {version()}, ansible-core {ansible_version}, {C.CONFIG_FILE or 'no ansible.cfg'}"
    yield f"strategy {C.DEFAULT_STRATEGY}, transport {context.CLIARGS['connection']}, forks {C.DEFAULT_FORKS}\n"
    if off:
        yield "".join(f"Off: {name}: {reason}\n" for name, reason in off.items())
    if hosts:
        for branch, verdicts in _core.tree(hosts):
            yield "  ".join([branch, *(stringc(verdict, colour) for verdict, colour in verdicts)])
        yield ""
    for problem in problems:
        yield f"{problem.severity}: {problem.message}"
        if problem.hosts:
            yield f"  hosts: {', '.join(problem.hosts)}"
        yield f"  fix: {problem.fix}\n"
    statuses = ", ".join(f"{count} {status}" for status, count in Counter(host.status for host in hosts).items())
    errors = sum(problem.severity == "error" for problem in problems)
    yield f"Hosts: {statuses or 'none examined'}. Errors: {errors}. Warnings: {len(problems) - errors}."
