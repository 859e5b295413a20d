"""Time the bare stream of a large file, each way, beside OpenSSH with the same cipher. Needs root."""

import os
import shlex
import time
from collections import defaultdict
from contextlib import closing
from statistics import median

from harness import Lab, Player
from harness.faults import ENV

MIB, ROUNDS = 1024, 5
CIPHER = "aes128-gcm@openssh.com"
TARGETS = {"infra1": "hopstack, host", "infra1-svc1": "hopstack, container"}
# Neither end writes to a disk, and there is no checksum.
PLAYBOOK = """
    - hosts: infra1, infra1-svc1
      gather_facts: false
      tasks:
        - ping:
        - direct: {put: ["{{ blob }}", /dev/null], fetch: [/srv/blob, /dev/null]}
"""


def openssh(lab: Lab, blob: str) -> dict[str, float]:
    """Over a connection that is open already, as hopstack's is."""
    options = ["-c", CIPHER, "-i", str(lab.key), "-S", f"{lab.dir}/master", "-oStrictHostKeyChecking=no"]
    ssh = shlex.join(["ssh", *options, "-oControlMaster=auto", "-oControlPersist=60", "10.213.0.11"])
    commands = {"login": "true", "put": f"'cat >/dev/null' <{blob}", "fetch": "cat /srv/blob >/dev/null"}
    seconds = {}
    for kind, command in commands.items():
        start = time.monotonic()
        lab.on("localhost", f"{ssh} {command} 2>/dev/null")
        seconds[kind] = time.monotonic() - start
    return seconds


def hopstack(lab: Lab, blob: str) -> dict[tuple[str, str], float]:
    with closing(Player(lab)) as player:
        result = player.play(PLAYBOOK, "-f1", "-e", f"blob={blob}", env={**ENV, "ANSIBLE_SSH_ARGS": f"-c {CIPHER}"})
    return {(TARGETS[call.host], call.kind): call.seconds for call in result.calls}


def main() -> None:
    lab = Lab(f"{Lab().name}-stream")
    blob = lab.dir / "blob"
    seconds: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    try:
        lab.up(1, 1)
        with blob.open("wb") as file:
            file.writelines(os.urandom(1 << 20) for _ in range(MIB))
        for target in TARGETS:
            lab.on(target, f"head -c {MIB}M /dev/urandom >/srv/blob; sync", timeout=300)
        for _ in range(ROUNDS):
            theirs = {("OpenSSH, host", kind): taken for kind, taken in openssh(lab, str(blob)).items()}
            for key, taken in (theirs | hopstack(lab, str(blob))).items():
                seconds[key].append(taken)
    finally:
        lab.down()
    print(f"MiB a second with {CIPHER}, median of {ROUNDS}.\n\n| Stream | Up | Down |\n| --- | ---: | ---: |")
    for name in ("OpenSSH, host", *TARGETS.values()):
        up, down = (MIB / median(seconds[name, kind]) for kind in ("put", "fetch"))
        print(f"| {name} | {up:.0f} | {down:.0f} |")


if __name__ == "__main__":
    main()
