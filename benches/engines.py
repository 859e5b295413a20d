"""What the benchmark compares, and how tests/lab/play runs each."""

import os
from pathlib import Path

from harness import WORK, Lab

from .installed import installed, pinned

OSA = os.environ.get("OSA")
# The last release goes by its commit.
RELEASE = pinned("release")
CURRENT = ("hopstack", "transport", "system")
# Mitogen has an inventory of its own. At one end of the order, it costs the fewest converging runs.
ENGINES = (*CURRENT, RELEASE, "stock", "osa", "mitogen")
USUAL = ("hopstack", "transport", RELEASE, "mitogen")
BASELINES = ("stock", "mitogen", RELEASE)


def inventory(lab: Lab, engine: str) -> Path:
    """The two differ in containers alone."""
    return lab.dir / "inventory-mitogen.ini" if engine == "mitogen" and lab.has_containers() else lab.inventory


def launch(lab: Lab, engine: str) -> tuple[str, dict[str, str]]:
    """The engine's name for tests/lab/play, and the environment that it needs."""
    if engine == RELEASE:
        return "hopstack", {"PYTHONPATH": str(installed("release"))}
    if engine == "stock" and lab.has_containers():
        return "attach", {}
    if engine == "osa" and OSA:
        link = lab.dir / "collections/ansible_collections/openstack/osa"
        if not link.exists():
            link.parent.mkdir(parents=True)
            link.symlink_to(Path(OSA).resolve())
        return engine, {"ANSIBLE_COLLECTIONS_PATH": f"{lab.dir}/collections:{WORK}/collections"}
    return engine, {}
