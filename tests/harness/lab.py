"""A lab of tests/lab/lab, reached without hopstack."""

import glob
import os
import subprocess
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from .paths import ROOT
from .waiting import wait_for

SCRIPTS = ROOT / "tests/lab"
OUR_PROCESSES = ("hopstack-agent", "hopstack-broker")
OUR_FILES = ("hopstack-*", "ansible-tmp-*", "ansible-moduletmp-*")
TEMPORARY = ("tmp", "var/tmp", "root/.ansible/tmp", "home/*/.ansible/tmp")


class Lab:
    def __init__(self, name: str | None = None) -> None:
        self.name = name or os.environ.get("LAB_NAME", "hopstack-lab") + os.environ.get("PYTEST_XDIST_WORKER", "")
        self.dir = Path("/var/tmp", self.name)
        self.inventory = self.dir / "inventory.ini"
        self.key = self.dir / "key"
        self.home = self.dir / "home"
        self.cgroup = next(Path("/sys/fs/cgroup").glob("unified"), Path("/sys/fs/cgroup")) / self.name

    def argv(self, *args: object) -> list[str]:
        """The command line of `lab ARGS` for this lab."""
        return ["env", f"LAB_NAME={self.name}", str(SCRIPTS / "lab"), *map(str, args)]

    def is_up(self) -> bool:
        return self.inventory.exists() and Path("/run/netns", self.name).exists()

    def hosts(self) -> list[str]:
        return sorted(path.name for path in self.files("hosts/*"))

    def has_containers(self) -> bool:
        """On its hosts, and so in its inventory."""
        return bool(self.files("hosts/*/lxc/*"))

    def up(self, hosts: int = 2, containers: int = 3, share: tuple[Path, ...] = (), tools: str = "") -> None:
        env = {**os.environ, "LAB_SHARE": ":".join(map(str, share)), **({"LAB_TOOLS": tools} if tools else {})}
        subprocess.run(self.argv("up", hosts, containers), env=env, stdout=subprocess.DEVNULL, check=True, timeout=1200)

    def down(self) -> None:
        subprocess.run(self.argv("down"), check=True, timeout=300)

    def on(self, name: str, command: str, *, check: bool = True, timeout: float = 60) -> str:
        """Run a shell command as root on a host, in a container or on `localhost`, and return what it printed."""
        where = ("run",) if name == "localhost" else ("on", name)
        argv = self.argv(*where, "sh", "-c", command)
        done = subprocess.run(argv, input="", capture_output=True, text=True, timeout=timeout, check=False)
        assert not (check and done.returncode), f"{name}: {command}: status {done.returncode}\n{done.stderr}"
        return done.stdout.strip()

    def processes(self, *words: str) -> dict[int, str]:
        """This lab's processes with any of the words in their argv, by their pid on this machine."""
        found = {}
        for proc in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                argv = (proc / "cmdline").read_text(errors="replace").replace("\0", " ")
                if any(word in argv for word in words) and f"0::/{self.name}/" in (proc / "cgroup").read_text():
                    found[int(proc.name)] = argv
        return found

    def files(self, pattern: str) -> list[Path]:
        """Unlike Path.glob, this passes over a directory that is removed while it looks."""
        return [self.dir / path for path in glob.glob(pattern, root_dir=self.dir)]

    def temporary_files(self) -> list[str]:
        """hopstack's, on the controller, the hosts and the containers, even stopped."""
        disks = ("hosts/*/delta", "hosts/*/lxc/*/delta", "lxc/*/delta")
        places = ["runs/*/tmp", "home/.ansible/tmp", *(f"{disk}/{place}" for disk in disks for place in TEMPORARY)]
        found = [str(path) for place in places for name in OUR_FILES for path in self.files(f"{place}/{name}")]
        # These are in memory, and can be seen only through a process of their machine.
        memories = [f"/proc/{pid}/root/dev/shm" for pid in self.processes("/sbin/init")]
        return found + [path for place in memories for name in OUR_FILES for path in glob.glob(f"{place}/{name}")]

    def leftovers(self) -> list[str]:
        """hopstack's processes and temporary files."""
        return [f"{pid}: {argv[:200]}" for pid, argv in self.processes(*OUR_PROCESSES).items()] + self.temporary_files()

    def wait_until_clean(self, seconds: float, also: Callable[[], Iterable[object]] = tuple) -> None:
        """Fails with the names of what is still there."""
        with suppress(TimeoutError):
            wait_for(lambda: not [*self.leftovers(), *also()], seconds)
            return
        raise AssertionError("\n".join(map(str, ["left behind:", *self.leftovers(), *also()])))
