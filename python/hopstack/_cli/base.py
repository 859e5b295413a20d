"""What the commands share: Ansible's options, its inventory, and how a failure is reported."""

from __future__ import annotations

import contextlib
import difflib
import json
import os
import signal
import sys
from collections.abc import Callable, Mapping
from typing import Any

from ansible.cli import CLI  # isort: split

from ansible import context
from ansible.cli.arguments import option_helpers
from ansible.errors import AnsibleError
from ansible.inventory.manager import InventoryManager
from ansible.utils.display import Display

from hopstack._compat.commands import load_site
from hopstack._compat.patches import Patches

from .site import Site

PROBLEM, UNUSABLE, LEFT_ALONE = 1, 2, 3
# Ansible reads it if it is there.
DEFAULT_INVENTORY = "/etc/ansible/hosts"


def unparsed(source: str) -> str:
    return f"the inventory source {source} cannot be read"


class Stop(Exception):
    """Ends a command with a message and an exit status."""

    def __init__(self, message: object, status: int) -> None:
        super().__init__(message)
        self.status = status


class Front(CLI):
    """A command's help, output and exit status."""

    USES_CONNECTION = True
    name: str
    usage: str
    description: str
    statuses: str
    # Where a command passes on another program's status, all its own failures have this one.
    failure: int | None = None

    def describe(self) -> None:
        self.parser.usage = f"%(prog)s {self.usage}"
        self.parser.description, self.parser.epilog = self.description, f"Exit status: {self.statuses}"
        self.parser.error = self._refuse

    def complain(self, error: Exception) -> None:
        print(f"{self.name}: {error}", file=sys.stderr)

    def _refuse(self, message: str) -> None:
        raise Stop(f"{message}\nusage: {self.name} {self.usage}", UNUSABLE)

    def parse(self) -> None:
        with contextlib.redirect_stdout(sys.__stdout__):
            super().parse()

    def execute(self) -> int:
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda number, _: sys.exit(128 + number))
        try:
            # Ansible writes what -v asks for to stdout, which is for the result alone.
            with contextlib.redirect_stdout(sys.stderr):
                return int(self.run())
        except (Stop, AnsibleError) as error:
            self.complain(error)
            return self.failure or (error.status if isinstance(error, Stop) else UNUSABLE)
        except KeyboardInterrupt:
            return 128 + signal.SIGINT
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            return 128 + signal.SIGPIPE

    @staticmethod
    def write(result: str | Mapping[str, object]) -> None:
        print(result if isinstance(result, str) else json.dumps(result, indent=2), file=sys.__stdout__, flush=True)


class Base(Front):
    """A command that works on the hosts of an inventory."""

    def add_arguments(self) -> None:
        raise NotImplementedError

    def perform(self, site: Site) -> int:
        raise NotImplementedError

    def init_parser(self) -> None:
        super().init_parser()
        self.describe()
        for group in ("inventory", "vault", "runtask", "basedir", "connect", "runas"):
            getattr(option_helpers, f"add_{group}_options")(self.parser)
        self.add_arguments()

    def post_process_args(self, options: Any) -> Any:
        options = super().post_process_args(options)
        Display().verbosity = options.verbosity
        self.validate_conflicts(options, fork_opts=hasattr(options, "forks"))
        return options

    def run(self) -> int:
        super().run()
        login, become = self.ask_passwords()
        self.unparsed: list[str] = []
        Patches().wrap(InventoryManager, "parse_source", self._noting_failures)
        loader, inventory, variables = load_site(self)
        site = Site(loader, inventory, variables, {"conn_pass": login, "become_pass": become})
        try:
            if context.CLIARGS["listhosts"]:
                self.write("\n".join(host.name for host in self.hosts(site)))
                return 0
            return self.perform(site)
        finally:
            loader.cleanup_all_tmp_files()

    def _noting_failures(self, parse: Callable[..., bool]) -> Callable[..., bool]:
        def parse_source(manager: Any, source: str, *args: Any, **kwargs: Any) -> bool:
            known, is_parsed = len(self.unparsed), parse(manager, source, *args, **kwargs)
            # A directory is named only if none of its files is.
            if (
                not is_parsed
                and len(self.unparsed) == known
                and (source != DEFAULT_INVENTORY or os.path.exists(source))
            ):
                self.unparsed.append(source)
            return is_parsed

        return parse_source

    def hosts(self, site: Site) -> list[Any]:
        pattern, limit = context.CLIARGS["pattern"], context.CLIARGS["subset"]
        site.inventory.subset(limit)
        hosts: list[Any] = site.inventory.get_hosts(pattern)
        if hosts or (pattern == "all" and not limit):
            return hosts
        if self.unparsed:
            raise Stop(f"no host matches {pattern}, and {', and '.join(map(unparsed, self.unparsed))}", UNUSABLE)
        if not site.inventory.hosts:
            raise Stop(f"no host matches {pattern}: the inventory is empty. Name one with -i", UNUSABLE)
        if limit:
            raise Stop(f"no host matches both {pattern} and the limit {limit}", UNUSABLE)
        similar = difflib.get_close_matches(pattern, list(site.inventory.hosts), n=1)
        raise Stop(f"no host matches {pattern}" + "".join(f". Did you mean {name}?" for name in similar), UNUSABLE)

    def host(self, site: Site) -> Any:
        hosts = self.hosts(site)
        if len(hosts) != 1:
            some = ", ".join(host.name for host in hosts[:5]) + (", ..." if hosts[5:] else "")
            raise Stop(f"{context.CLIARGS['pattern']} matches {len(hosts)} hosts ({some}). Name one", UNUSABLE)
        return hosts[0]
