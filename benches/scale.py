"""Run hopstack at the sizes that docs/limits.md states, print the figures, and fail if a bound is broken."""

import argparse
import os
import re
import resource
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from harness import Lab, Player

from .setups import PLAYBOOKS
from .usage import cpu_seconds, pss_megabytes

HOSTS = ("infra1", "infra2", "infra3")
DESCRIPTORS = 1024
BROKER_MB, AGENT_MB, AGENT_GROWTH_MB = 100, 30, 0.5
# The cost of a host at the large size, over its cost at the small one.
LINEAR = 1.5
# What each further host may add to the memory of the main process, the workers and the broker together.
HOST_MB = 0.5


@dataclass
class Usage:
    wall: float = 0
    cpu: float = 0
    broker_mb: float = 0
    descriptors: int = 0
    controller_mb: float = 0


Line = tuple[str, Usage, str]


def megabytes(status: str, field: str) -> list[float]:
    return [int(size) * 1024 / 1e6 for size in re.findall(rf"{field}:\s*(\d+) kB", status)]


def peak(pid: int) -> float:
    return max(megabytes(Path(f"/proc/{pid}/status").read_text(), "VmHWM"), default=0)


def logged(lab: Lab, host: str, pattern: str) -> int:
    return len(re.findall(pattern, lab.on(host, "journalctl --sync; journalctl -q -o cat -u ssh"), re.MULTILINE))


def logins(lab: Lab) -> list[int]:
    assert not any(logged(lab, host, "MaxStartups") for host in HOSTS), "sshd dropped a connection"
    return [logged(lab, host, "^Accepted publickey") for host in HOSTS]


def run(lab: Lab, playbook: Path | str, *args: object, inventory: str | None = None) -> Usage:
    """One cold run, which must succeed, stay within the bounds and leave nothing behind."""
    usage, brokers = Usage(), list[int]()
    with closing(Player(lab)) as player:
        cpu, start = cpu_seconds(lab.cgroup), time.monotonic()
        process = player.start(playbook, *args, inventory=inventory)
        resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (DESCRIPTORS, DESCRIPTORS))
        sampled = start
        while process.poll() is None and time.monotonic() < start + 3600:
            with suppress(OSError):
                brokers = brokers or sorted(lab.processes("hopstack-broker"))[:1]
                for broker in brokers:
                    usage.broker_mb = max(usage.broker_mb, peak(broker))
                    usage.descriptors = max(usage.descriptors, len(os.listdir(f"/proc/{broker}/fd")))
                if time.monotonic() > sampled + 2:
                    sampled = time.monotonic()
                    ours = [*lab.processes("ansible-playbook"), *brokers]
                    usage.controller_mb = max(usage.controller_mb, pss_megabytes(ours))
            time.sleep(0.1)
        usage.wall, usage.cpu = time.monotonic() - start, cpu_seconds(lab.cgroup) - cpu
        process.finish(0).check()
        lab.wait_until_clean(60)
    assert 0 < usage.broker_mb < BROKER_MB, usage
    return usage


def site(lab: Lab, hosts: list[str]) -> str:
    """An inventory with a bastion, and the group `fleet`."""
    shared = lab.inventory.read_text().partition("[all:vars]")[2]
    return "\n".join(["bastion ansible_host=10.213.0.11", "[fleet]", *hosts, "[all:vars]", shared])


def containers(lab: Lab, args: argparse.Namespace) -> Iterator[Line]:
    runs, count = [], args.containers * len(HOSTS)
    for _ in range(args.runs):
        before = logins(lab)
        runs.append(run(lab, PLAYBOOKS / "ping.yml", "--limit", "all_containers", "--forks", count))
        assert logins(lab) == [old + 1 for old in before], "more than one login a host"
    worst = Usage(*map(max, zip(*(vars(usage).values() for usage in runs), strict=True)))
    worst.wall, worst.cpu = median(usage.wall for usage in runs), median(usage.cpu for usage in runs)
    yield f"{count} containers, {count} forks", worst, f"{args.runs} cold runs, no failure, one login a host"


def fleet(lab: Lab, args: argparse.Namespace, via: str = "") -> Iterator[Line]:
    # `raw` starts an agent like any task, and spares the lab's few cores a thousand module compilations.
    playbook = """
        - {hosts: fleet, gather_facts: false, serial: 100, tasks: [raw: 'true']}
        - {hosts: host0, gather_facts: false, tasks: [ping: ]}
    """
    usages = []
    for count in args.hosts:
        rows = [
            f"host{n} ansible_host=10.213.0.{12 + n % 2} hopstack_via={via} ansible_ssh_extra_args=-oHostKeyAlias=h{n}"
            for n in range(count)
        ]
        before = logins(lab)
        usages.append(run(lab, playbook, "--forks", 50, inventory=site(lab, rows)))
        bastion, *others = (new - old for new, old in zip(logins(lab), before, strict=True))
        assert bastion == bool(via) and count <= sum(others) <= count + 1, (bastion, others)
        yield f"{count} hosts{via and ' behind a bastion'}", usages[-1], f"{sum(others)} logins, none dropped"
    small, large, factor = usages[0], usages[-1], LINEAR * args.hosts[-1] / args.hosts[0]
    assert large.cpu < factor * small.cpu and small.controller_mb and large.controller_mb, usages
    assert large.controller_mb - small.controller_mb < HOST_MB * (args.hosts[-1] - args.hosts[0]), usages


def bastion(lab: Lab, args: argparse.Namespace) -> Iterator[Line]:
    return fleet(lab, args, "bastion")


def transfer(lab: Lab, args: argparse.Namespace) -> Iterator[Line]:
    """Both modules compare checksums. The second host uses the bastion meanwhile."""
    playbook = """
        - hosts: fleet
          gather_facts: false
          strategy: hopstack.core.free
          tasks:
            - when: inventory_hostname == 'bulk'
              block:
                - copy: {src: "{{ blob }}", dest: /root/blob}
                - fetch: {src: /root/blob, dest: "{{ blob }}.back", flat: true}
                - file: {path: /root/blob, state: absent}
            - when: inventory_hostname == 'other'
              command: sleep 1
              loop: "{{ range(10) | list }}"
    """
    rows = ["bulk ansible_host=10.213.0.12 hopstack_via=bastion", "other ansible_host=10.213.0.13 hopstack_via=bastion"]
    blob, rekey = lab.dir / "blob", "SSH2_MSG_NEWKEYS received$"
    with blob.open("wb") as file:
        file.writelines(os.urandom(1 << 20) for _ in range(args.mib))
    for host in HOSTS[:2]:
        lab.on(host, "echo LogLevel DEBUG1 >/etc/ssh/sshd_config.d/scale.conf; systemctl restart ssh")
    usage = run(lab, playbook, "-e", f"blob={blob}", inventory=site(lab, rows))
    rekeys = [logged(lab, host, rekey) for host in HOSTS[:2]]
    assert blob.with_suffix(".back").stat().st_size == args.mib << 20
    assert all(rekeys) or args.mib <= 1024, "no rekey"
    yield f"{args.mib} MiB each way", usage, "{} rekeys with the bastion, {} with the host".format(*rekeys)


def agent(lab: Lab, args: argparse.Namespace) -> Iterator[Line]:
    playbook = f"""
        - hosts: infra3
          gather_facts: false
          tasks:
            - {{ping: , loop: "{{{{ range(100) | list }}}}"}}
            - &size
              shell: grep -E '^Pid|VmRSS' /proc/$(($(ps -o ppid= $PPID)))/status >>/root/sizes
            - {{ping: , loop: "{{{{ range({args.tasks}) | list }}}}"}}
            - *size
    """
    usage = run(lab, playbook)
    sizes = lab.on("infra3", "cat /root/sizes; rm /root/sizes")
    first, last = megabytes(sizes, "VmRSS")
    assert len(set(re.findall(r"Pid:\s*(\d+)", sizes))) == 1, "the agent was replaced"
    assert last < min(AGENT_MB, first + AGENT_GROWTH_MB), sizes
    yield f"{args.tasks} module calls", usage, f"idle agent {first:.1f} MB before, {last:.1f} MB after"


ROWS: dict[str, Callable[[Lab, argparse.Namespace], Iterator[Line]]] = {
    row.__name__: row for row in (containers, fleet, bastion, agent, transfer)
}


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scale", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}; default: all")
    parser.add_argument("--containers", type=int, default=20, help="on each of three hosts (20)")
    parser.add_argument("--runs", type=int, default=20, help="cold runs on the containers (20)")
    parser.add_argument("--hosts", type=int, nargs=2, default=[100, 1000], metavar="N", help="(100 1000)")
    parser.add_argument("--mib", type=int, default=2048, help="the size of the file (2048)")
    parser.add_argument("--tasks", type=int, default=10000, help="module calls on one agent (10000)")
    args = parser.parse_args()
    if unknown := set(args.rows) - set(ROWS):
        parser.error(f"unknown row: {', '.join(sorted(unknown))}")
    if os.geteuid():
        parser.error("the lab needs root")
    args.rows = [name for name in ROWS if name in args.rows or not args.rows]
    return args


def main() -> int:
    args = options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    lab, failed = Lab(f"{Lab().name}-scale"), False
    try:
        lab.up(len(HOSTS), args.containers if "containers" in args.rows else 0)
        print("| Row | Wall s | CPU s | Broker MB | Broker descriptors | Controller MB | Result |")
        print("| --- | ---: | ---: | ---: | ---: | ---: | --- |")
        for name in args.rows:
            try:
                for title, usage, result in ROWS[name](lab, args):
                    memory = f"{usage.broker_mb:.0f} | {usage.descriptors} | {usage.controller_mb:.0f}"
                    print(f"| {title} | {usage.wall:.1f} | {usage.cpu:.1f} | {memory} | {result} |", flush=True)
            except (AssertionError, TimeoutError) as error:
                print(f"{name} failed: {str(error)[-4000:]}", file=sys.stderr)
                failed = True
    finally:
        lab.down()
    return failed


if __name__ == "__main__":
    sys.exit(main())
