"""What an agent says of itself, and how it looks to the machine's other processes."""

from __future__ import annotations

import contextlib
import os
import pwd
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .. import messages

NAME = b"hopstack"
LOGIN_DATABASES = (b"passwd", b"group", b"shadow", b"initgroups", b"sudoers")
LOCAL_SOURCES = (b"altfiles", b"compat", b"db", b"extrausers", b"files", b"systemd", b"usrfiles")


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def rename(name: bytes) -> bytes:
    """Sets the name that `pkill` and `killall` go by, where the system has one, and returns the old."""
    with contextlib.suppress(OSError), open("/proc/self/comm", "r+b", buffering=0) as file:
        old = file.read(16).rstrip(b"\n")
        file.write(name)
        return old
    return b""


def machine() -> str:
    """The same for all agents that see the same processes, until a reboot."""
    try:
        return f"{_read('/proc/sys/kernel/random/boot_id')[:8].decode()}{os.stat('/proc/self/ns/pid').st_ino:x}"
    except OSError:
        return os.uname().nodename.encode(errors="replace").hex()[:32]


def token() -> str:
    """A word in the command line of this agent, of its modules and of the agents just beneath it."""
    return sys.argv[2].split("-")[1]


def is_running(tokens: set[str]) -> set[str]:
    """Those of the tokens that a process has in its command line."""
    found: set[str] = set()
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            line = _read(f"/proc/{pid}/cmdline")
            found.update(word for word in tokens if word.encode() in line)
    return found


def _held_mounts() -> list[int]:
    """The devices, apart from the system's own, that cannot be unmounted while this process lives."""
    devices = []
    for path in ("/", "/usr", ".", sys.executable, sys.prefix):
        with contextlib.suppress(OSError):
            devices.append(os.lstat(os.path.realpath(os.path.dirname(path) if path == sys.executable else path)).st_dev)
    return sorted(set(devices[2:]) - set(devices[:2]))


def program() -> str:
    """The program that the task's interpreter names. The broker passes that command in a variable, for one reading."""
    words = os.environ.pop("HOPSTACK_INTERPRETER", "").split()
    named = (word.strip("'\"") for word in words if os.path.basename(word) != "env")
    return os.path.expanduser(next(named, sys.executable))


def places_of(program: str) -> list[str]:
    return list(dict.fromkeys(os.path.join(directory, program) for directory in os.get_exec_path()))


def _is_wrapper(program: str) -> bool:
    """Such as a shim, `timeout` or `flock`. Only running it shows what it would do for the next task."""
    found = next(filter(os.path.isfile, places_of(program)), "")
    with contextlib.suppress(OSError), open(found, "rb") as file:
        if file.read(2) == b"#!":
            return True
    return os.path.realpath(found) != os.path.realpath(sys.executable)


def _asks_a_directory() -> bool:
    """Whether accounts, groups or sudo's rules may come from a server, such as LDAP's."""
    with contextlib.suppress(OSError):
        for line in _read("/etc/nsswitch.conf").splitlines():
            database, _, sources = line.partition(b"#")[0].partition(b":")
            names = [word for word in sources.split() if b"=" not in word]
            if database.strip() in LOGIN_DATABASES and not set(names).issubset(LOCAL_SOURCES):
                return True
    return False


def hello(program: str, is_login_watched: bool, is_watched: bool) -> messages.Hello:
    is_wrapped = _is_wrapper(program)
    try:
        user = pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        user = ""
    expansions = {short: home for short in ("~", f"~{user}") if (home := os.path.expanduser(short)).startswith("/")}
    expansions.update((f"${name}", os.environ[name]) for name in ("HOME", "USER") if name in os.environ)
    # A link beside its target is the same interpreter: discovery finds python3.11 where sh finds python3.
    real = os.path.realpath(sys.executable)
    names = {sys.executable, real} if os.path.dirname(real) == os.path.dirname(sys.executable) else {sys.executable}
    return {
        "user": ascii(user)[1:-1],
        "expansions": {short: long for short, long in expansions.items() if (short + long).isascii()},
        "executable": ascii(sys.executable)[1:-1],
        "names": [name for name in names if name.isascii() and is_watched and not is_wrapped],
        "version": ".".join(map(str, sys.version_info[:3])),
        "machine": machine(),
        "token": token(),
        "mounts": _held_mounts(),
        "is_watched": is_watched,
        "is_wrapped": is_wrapped,
        "has_zlib": "zlib" in sys.modules,
        "has_remote_login": not is_login_watched or _asks_a_directory(),
    }
