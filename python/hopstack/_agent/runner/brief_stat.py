"""Answers the `stat` inside `copy`, `template` and `fetch` without a process, where the answer is plain and quick."""

from __future__ import annotations

import contextlib
import functools
import grp
import json
import os
import pwd
import re
import stat
from typing import TYPE_CHECKING, Any

from ..relay.mounts import Mounts

if TYPE_CHECKING:
    from .. import messages

# `_speedups/unchanged_copy.py` adds this to the arguments when only the keys below will be read.
MARK = "hopstack_brief"
# The one variable that the `file` module takes an argument from.
FILE_VARIABLE = b"ANSIBLE_UNSAFE_WRITES"
MAX_SIZE = 1024 * 1024
# Nothing that the module would expand, or that the table of mounts would escape.
PLAIN_PATH = re.compile(r"(/[\w.@+:=,-]+)+", re.ASCII)


def answer(params: bytes, environment: messages.Environment, mounts: Mounts) -> bytes | None:
    """What the module would print. None leaves it to the module."""
    arguments = json.loads(params)["ANSIBLE_MODULE_ARGS"]
    if MARK not in arguments or not mounts.is_known:
        return None
    path, checksum = arguments["path"], arguments["get_checksum"]
    if not (isinstance(path, str) and PLAIN_PATH.fullmatch(path) and os.path.normpath(path) == path):
        return None
    try:
        found = _examine(path.encode(), checksum, mounts.others())
    except (OSError, ValueError):
        return None
    if found and FILE_VARIABLE in (*os.environb, *(bytes(name) for name, _ in environment)):
        found.pop("hopstack_file", None)
    return json.dumps({"changed": False, "stat": found}).encode() if found else None


def _examine(path: bytes, checksum: bool, foreign: dict[bytes, bytes]) -> dict[str, Any] | None:
    parts = path.split(b"/")
    for count in range(1, len(parts) + 1):
        prefix = b"/".join(parts[:count]) or b"/"
        if prefix in foreign:
            return None
        try:
            status = os.lstat(prefix)
        except FileNotFoundError:
            return {"exists": False}
        if stat.S_ISLNK(status.st_mode):
            return None
    found: dict[str, Any] = {"exists": True, "isdir": stat.S_ISDIR(status.st_mode), "islnk": False}
    if checksum and stat.S_ISREG(status.st_mode):
        if status.st_size > MAX_SIZE:
            return None
        import hashlib

        with open(path, "rb") as file:
            found["checksum"] = hashlib.sha1(file.read()).hexdigest()
        if status.st_nlink == 1 and b"selinuxfs" not in foreign.values():
            found["hopstack_file"] = _as_file_reports(path.decode(), status)
    return found


def _as_file_reports(path: str, status: os.stat_result) -> dict[str, Any] | None:
    """For `_speedups/unchanged_copy.py`."""
    found = {"path": path, "uid": status.st_uid, "gid": status.st_gid, "size": status.st_size}
    names = {"owner": _local_name("passwd", status.st_uid), "group": _local_name("group", status.st_gid)}
    return {**found, **names, "mode": f"0{stat.S_IMODE(status.st_mode):03o}"} if all(names.values()) else None


def _matches(pattern: str, path: str) -> bool:
    with open(path, "rb") as file:
        return bool(re.search(pattern.encode(), file.read(), re.MULTILINE))


# The fingerprint covers the files that this reads.
@functools.lru_cache(maxsize=None)
def _local_name(database: str, number: int) -> str | None:
    """The name that stands for this id and for no other, if no server has to be asked."""
    by_number, by_name = (pwd.getpwuid, pwd.getpwnam) if database == "passwd" else (grp.getgrgid, grp.getgrnam)
    with contextlib.suppress(OSError, KeyError):
        is_first = _matches(rf"^{database}:[ \t]*files\b[\w \t]*$", "/etc/nsswitch.conf")
        if is_first and _matches(rf"^\w[^:\n]*:[^:\n]*:{number}:", f"/etc/{database}"):
            name = by_number(number)[0]
            # The module takes a name that looks like a number for one.
            return name if name[:1].isalpha() and by_name(name)[2] == number else None
    return None
