"""Tells whether a new login, or a new interpreter, might differ from this one. docs/architecture.md has the method."""

from __future__ import annotations

import contextlib
import itertools
import operator
import os
import site
import sys
from typing import Iterable

LOGIN_FILES = (
    "/etc/passwd /etc/group /etc/shadow /etc/nsswitch.conf /etc/login.defs /etc/sudoers /etc/doas.conf "
    "/etc/security/limits.conf /etc/security/pam_env.conf /etc/environment /etc/default/locale /etc/locale.conf "
    "/etc/profile /etc/bash.bashrc /etc/bashrc /etc/zsh/zshenv "
    "~/.profile ~/.bash_profile ~/.bash_login ~/.bashrc ~/.zshenv ~/.pam_environment ~/.ssh/environment ~/.ssh/rc"
)
LOGIN_DIRECTORIES = ("/etc/sudoers.d", "/etc/pam.d", "/etc/security/limits.d", "/etc/profile.d")
INTERPRETER_FILES = ("/etc/ld.so.cache", "/usr/lib/locale", "/usr/lib/locale/locale-archive")

_state = operator.attrgetter("st_ino", "st_ctime_ns", "st_size")


def _with_entries(directories: Iterable[str], suffix: str = "") -> list[str]:
    paths = []
    for directory in directories:
        paths.append(directory)
        with contextlib.suppress(OSError):
            paths += [f"{directory}/{name}" for name in os.listdir(directory) if name.endswith(suffix)]
    return paths


class Fingerprint:
    def __init__(self, paths: Iterable[str]) -> None:
        self._present: list[str] = []
        self._states: list[tuple[int, int, int]] = []
        self._missing: list[str] = []
        self.add(paths)

    def add(self, paths: Iterable[str]) -> None:
        for path in paths:
            try:
                self._states.append(_state(os.stat(path)))
                self._present.append(path)
            except OSError:
                # SELinux may deny the one and allow the other.
                if not os.access(path, os.F_OK):
                    self._missing.append(path)

    def changed(self) -> bool:
        try:
            states = list(map(_state, map(os.stat, self._present)))
        except OSError:
            return True
        return states != self._states or any(map(os.access, self._missing, itertools.repeat(os.F_OK)))


def of_login() -> Fingerprint:
    return Fingerprint([*map(os.path.expanduser, LOGIN_FILES.split()), *_with_entries(LOGIN_DIRECTORIES)])


def _launchers() -> list[str]:
    """What the interpreter's command may name besides Python: a wrapper script, or another find on PATH."""
    words = [os.path.expanduser(word.strip("'\"")) for word in os.environ.pop("HOPSTACK_INTERPRETER", "").split()]
    return [os.path.join(directory, word) for word in words for directory in os.get_exec_path()]


def of_interpreter() -> Fingerprint:
    # Site directories that do not exist yet are not on sys.path.
    sites = {*site.getsitepackages(), site.getusersitepackages()}
    own = (sys.executable, f"{sys.prefix}/pyvenv.cfg", *INTERPRETER_FILES, *_launchers())
    return Fingerprint({*own, *sys.path, *_with_entries(sites, ".pth")})
