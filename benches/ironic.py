"""Time twenty openstacksdk calls to a real Ironic, under stock Ansible and under hopstack. Needs root."""

import json

from harness import Lab
from harness.ironic import running

from .measure import Job, measure
from .setups import PLAYBOOKS

ENGINES = ("stock", "hopstack")


def main() -> None:
    lab = Lab(f"{Lab().name}-ironic")
    try:
        lab.up(0, 0)
        with running(lab) as ironic:
            ironic.enroll("node")
            arguments = ["-e", json.dumps(ironic.variables)]
            jobs = [Job(PLAYBOOKS / "ironic.yml", arguments, name, "2.19", {}) for name in ENGINES]
            stock, ours = (measure(lab, job) for job in jobs)
    finally:
        lab.down()
    for name, sample in zip(ENGINES, (stock, ours), strict=True):
        print(f"{name}: {sample.wall:.1f} s, {sample.cpu:.1f} CPU-seconds on the controller")
    print(f"{stock.wall / ours.wall:.1f} times as fast")


if __name__ == "__main__":
    main()
