"""Tells which paths the agent may touch on its one thread: those whose file system waits for no server."""

from __future__ import annotations

import contextlib
import os
import select
import stat

from .loop import Loop

DISKS = frozenset((b"btrfs", b"ext2", b"ext3", b"ext4", b"f2fs", b"overlay", b"tmpfs", b"xfs", b"zfs"))
# These wait for no server either.
QUICK = b"bcachefs cgroup cgroup2 devpts devtmpfs erofs exfat jfs proc squashfs sysfs vfat"
MAX_LINKS = 40


class Mounts:
    """Where the system has no table of mounts, every path counts as quick."""

    def __init__(self, loop: Loop) -> None:
        self._changes = select.poll()
        # The kind of each mount that is not a disk, by its place.
        self._others: dict[bytes, bytes] = {}
        self._slow: frozenset[str] = frozenset()
        self.is_known = False
        with contextlib.suppress(OSError):
            self._changes.register(loop.own(os.open("/proc/self/mounts", os.O_RDONLY)), select.POLLPRI)
            self._read()
            self.is_known = True

    def _read(self) -> None:
        with open("/proc/self/mounts", "rb") as table:
            rows = [line.split() for line in table]
        self._others = {place.replace(b"\\040", b" "): kind for _, place, kind, *_ in rows if kind not in DISKS}
        quick = QUICK.split()
        # An agent whose root waits has stopped anyway.
        slow = (os.fsdecode(place) for place, kind in self._others.items() if kind not in quick and place != b"/")
        self._slow = frozenset(slow)

    def others(self) -> dict[bytes, bytes]:
        if self._changes.poll(0):
            self._read()
        return self._others

    def slow(self) -> frozenset[str]:
        self.others()
        return self._slow

    def is_quick(self, path: str) -> bool:
        """Follows links as the kernel would, and stops short of a mount that may wait."""
        slow, reached, links = self.slow(), "", 0
        left = os.path.join(os.getcwd(), path).split("/")[::-1] if path[:1] != "/" else path.split("/")[::-1]
        while left and links < MAX_LINKS:
            step = os.path.normpath(f"{reached}/{left.pop()}").rstrip("/")
            if step in slow:
                return False
            try:
                if not stat.S_ISLNK(os.lstat(step or "/").st_mode):
                    reached = step
                    continue
                target = os.readlink(step)
            except OSError:
                break
            reached, links = "" if target.startswith("/") else reached, links + 1
            left += target.split("/")[::-1]
        return True
