"""Tells from files whether a new login, or a new interpreter, might differ. docs/architecture.md has the method."""

from __future__ import annotations

import contextlib
import itertools
import operator
import os
import site
import sys
from typing import Iterable

from . import identity
from .mounts import Mounts

LOGIN_FILES = (
    "/etc/passwd /etc/group /etc/shadow /etc/nsswitch.conf /etc/login.defs /etc/sudoers /etc/doas.conf "
    "/etc/security/limits.conf /etc/security/pam_env.conf /etc/environment /etc/default/locale /etc/locale.conf "
    "/etc/profile /etc/bash.bashrc /etc/bashrc /etc/zsh/zshenv "
    "~/.profile ~/.bash_profile ~/.bash_login ~/.bashrc ~/.zshenv ~/.pam_environment ~/.ssh/environment ~/.ssh/rc"
)
LOGIN_DIRECTORIES = ("/etc/sudoers.d", "/etc/pam.d", "/etc/security/limits.d", "/etc/profile.d")
INTERPRETER_FILES = ("/etc/ld.so.cache", "/usr/lib/locale", "/usr/lib/locale/locale-archive")
# OpenSSL reads its settings once, when `hashlib` is imported.
OPENSSL_DIRECTORIES = ("/etc/ssl", "/usr/lib/ssl", "/etc/pki/tls", "/usr/local/ssl", f"{sys.base_prefix}/ssl")

_state = operator.attrgetter("st_ino", "st_ctime_ns", "st_size")


class Fingerprint:
    def __init__(self, mounts: Mounts) -> None:
        self.mounts = mounts
        # False if a path is on a file system that could keep the agent waiting.
        self.is_whole = True
        self._slow = mounts.slow()
        self._present: list[str] = []
        self._states: list[tuple[int, int, int]] = []
        self._missing: list[str] = []

    def add(self, paths: Iterable[str]) -> list[str]:
        """Returns those that exist."""
        known = len(self._present)
        for path in paths:
            if not self.mounts.is_quick(path):
                self.is_whole = False
                continue
            try:
                self._states.append(_state(os.stat(path)))
                self._present.append(path)
            except OSError:
                # SELinux may deny the one and allow the other.
                if not os.access(path, os.F_OK):
                    self._missing.append(path)
        return self._present[known:]

    def add_directories(self, directories: Iterable[str], suffix: str = "") -> list[str]:
        """Returns their entries."""
        paths = []
        for directory in self.add(directories):
            with contextlib.suppress(OSError):
                paths += [f"{directory}/{name}" for name in os.listdir(directory) if name.endswith(suffix)]
        return self.add(paths)

    def changed(self) -> bool:
        if self._slow != self.mounts.slow():
            if not all(map(self.mounts.is_quick, (*self._present, *self._missing))):
                return True
            self._slow = self.mounts.slow()
        try:
            states = list(map(_state, map(os.stat, self._present)))
        except OSError:
            return True
        return states != self._states or any(map(os.access, self._missing, itertools.repeat(os.F_OK)))


def of_login(mounts: Mounts) -> Fingerprint:
    fingerprint = Fingerprint(mounts)
    fingerprint.add(map(os.path.expanduser, LOGIN_FILES.split()))
    fingerprint.add_directories(LOGIN_DIRECTORIES)
    return fingerprint


def of_interpreter(mounts: Mounts, program: str) -> Fingerprint:
    fingerprint = Fingerprint(mounts)
    fingerprint.add({sys.executable, f"{sys.prefix}/pyvenv.cfg", *INTERPRETER_FILES, *sys.path})
    # Site directories that do not exist yet are not on sys.path.
    fingerprint.add_directories({*site.getsitepackages(), site.getusersitepackages()}, ".pth")
    _add_openssl(fingerprint)
    fingerprint.add(identity.places_of(program))
    return fingerprint


def _add_openssl(fingerprint: Fingerprint) -> None:
    usual = [f"{directory}/openssl.cnf" for directory in OPENSSL_DIRECTORIES]
    unread = fingerprint.add([os.environ["OPENSSL_CONF"]] if "OPENSSL_CONF" in os.environ else usual)
    read = set()
    while unread:
        path = os.path.realpath(unread.pop())
        if path not in read:
            read.add(path)
            with contextlib.suppress(OSError), open(path, "rb") as file:
                lines = [line.strip() for line in file if b".include" in line]
                named = [os.fsdecode(line[8:].strip(b" \t=")) for line in lines if line.startswith(b".include")]
                unread += [*fingerprint.add(named), *fingerprint.add_directories(named)]
