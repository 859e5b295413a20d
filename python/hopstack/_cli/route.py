"""`hopstack route`: a host's hops, and the variables that decided them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ansible import context
from ansible.errors import AnsibleError

from . import installation
from .base import LEFT_ALONE, PROBLEM, Base, Stop
from .site import LeftAlone, Site

if TYPE_CHECKING:
    from hopstack._protocol import Hop

FIELDS = ("kind", "host", "address", "port", "user", "decided_by", "named_by", "unless_root")


class Command(Base):
    name = "hopstack route"
    usage = "HOST [--json] [options]"
    description = "Print each hop to HOST with the variable that decided it. Nothing is connected to."
    statuses = (
        "0 there is a route; 1 there is none; 2 the command line, the inventory or the installation is unusable; "
        "3 hopstack leaves the host's connection to Ansible."
    )

    def add_arguments(self) -> None:
        self.parser.add_argument("pattern", metavar="HOST", help="an inventory host, or a pattern that matches one")
        self.parser.add_argument("--json", action="store_true", help="print the route as JSON")

    def perform(self, site: Site) -> int:
        installation.require_collection()
        host = self.host(site)
        try:
            ping = site.prepare(host)
            hops = ping.connection.target.route.hops()
        except LeftAlone as other:
            document = {"host": host.name, "connection": other.connection, "hops": None}
            self.write(document if context.CLIARGS["json"] else f"{host.name}: {other}")
            return LEFT_ALONE
        except AnsibleError as error:
            raise Stop(error, PROBLEM) from None
        public = [{name: hop.get(name) for name in FIELDS} for hop in hops]
        document = {"host": host.name, "connection": ping.requested, "hops": public}
        self.write(document if context.CLIARGS["json"] else _table(host.name, hops))
        return 0


def _table(host: str, hops: list[Hop]) -> str:
    if not hops:
        return f"{host}: the controller itself"
    rows = [("HOST", "HOP", "DECIDED BY", "NAMED BY")]
    for hop in hops:
        text = hop["text"] + (", unless root" if hop["unless_root"] else "")
        rows.append((hop["host"], text, hop["decided_by"], hop["named_by"]))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
