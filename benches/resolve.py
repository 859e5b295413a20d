"""What a task pays to resolve its route, in a small and a large inventory: `make bench-resolve`."""

from __future__ import annotations

import statistics
import time

from ansible import context
from ansible.inventory.manager import InventoryManager
from ansible.module_utils.common.collections import ImmutableDict
from ansible.parsing.dataloader import DataLoader
from ansible.plugins.loader import init_plugin_loader
from ansible.vars.manager import VariableManager
from hopstack._cli.site import Site

# An OpenStack-Ansible container behind a bastion: three hosts' variables are read.
GUEST = {"container_name": "box", "physical_host": "metal", "hopstack_via": "bastion"}
TASKS = 200


def microseconds(size: int) -> float:
    """The median CPU time. Each task has new variables and a new connection, as in a run."""
    loader = DataLoader()
    inventory = InventoryManager(loader, parse=False)
    for name in ("guest", "metal", "bastion", *(f"host{number}" for number in range(size - 3))):
        inventory.add_host(name, "all")
    guest = inventory.get_host("guest")
    guest.vars.update(GUEST)
    site = Site(loader, inventory, VariableManager(loader, inventory), {})
    samples = []
    for _ in range(TASKS):
        connection = site.prepare(guest).connection
        connection.set_options()
        start = time.process_time()
        route = connection.target.route
        samples.append(time.process_time() - start)
        assert len(route) == 4, route
    return statistics.median(samples) * 1e6


def main() -> None:
    context.CLIARGS = ImmutableDict(connection="ssh")
    init_plugin_loader()
    for size in (100, 10_000):
        print(f"{size:>6} hosts: {microseconds(size):.0f} µs a task")


if __name__ == "__main__":
    main()
