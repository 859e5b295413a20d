"""An action's temporary directory. Making it, and putting small files in it, waits for the next real request."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from hopstack._agent.relay.scratch import suffix

from .commands import Built

if TYPE_CHECKING:
    from hopstack._agent.messages import FileStep, Hello

SMALL_FILE = 128 * 1024
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")
_PLAIN_PATH = re.compile(r"/[\w./@+-]+", re.ASCII)
_ECHOED_PATH = re.compile(r"=\"` echo (\S+) `\" \)$")


class Scratch:
    def __init__(self) -> None:
        self.directories: list[str] = []
        self._steps: list[FileStep] = []
        self._contents: list[bytes] = []

    def make(self, built: Built, agent: Hello) -> bytes | None:
        """What the `mkdtemp` command would print, unless its path needs a shell."""
        name = built.keywords.get("basefile")
        if not name or not name.startswith("ansible-tmp-") or built.keywords.get("mode", 0o700) != 0o700:
            return None
        expansions = agent["expansions"]
        command = _VARIABLE.sub(lambda used: expansions.get(f"${used[1] or used[2]}", used[0]), built.command)
        found = _ECHOED_PATH.search(command)
        if not found or not found[1].endswith(f"/{name}"):
            return None
        path = found[1] + suffix(agent["machine"], agent["token"])
        if not _PLAIN_PATH.fullmatch(path):
            return None
        self.directories.append(path)
        self._steps.append({"step": "make_directory", "path": path})
        return f"{name}={path}\n".encode()

    def put(self, local: str, remote: str) -> bool:
        if not (self._holds(remote) and os.path.isfile(local)):
            return False
        with open(local, "rb") as file:
            content = file.read(SMALL_FILE + 1)
            mode = os.fstat(file.fileno()).st_mode & 0o777
        if len(content) + sum(map(len, self._contents)) > SMALL_FILE:
            return False
        self._steps.append({"step": "write", "path": remote, "mode": mode, "size": len(content)})
        self._contents.append(content)
        return True

    def chmod(self, paths: list[str], mode: str) -> bool:
        if mode not in ("u+x", "u+rwx") or not all(map(self._holds, paths)):
            return False
        self._steps.extend({"step": "make_executable", "path": path} for path in paths)
        return True

    def release(self, path: str) -> bool:
        """Forgets the directory, and says whether it has been made on the target."""
        self.directories.remove(path)
        unsent = any(step["path"] == path and step["step"] == "make_directory" for step in self._steps)
        writes = [step for step in self._steps if step["step"] == "write"]

        self._contents = [
            data for step, data in zip(writes, self._contents, strict=True) if not step["path"].startswith(path)
        ]
        self._steps = [step for step in self._steps if not step["path"].startswith(path)]
        return not unsent

    def take(self) -> tuple[list[FileStep], bytes]:
        steps, contents = self._steps, b"".join(self._contents)
        self._steps, self._contents = [], []
        return steps, contents

    def _holds(self, path: str) -> bool:
        return path.isascii() and any(
            path.rstrip("/") == held or os.path.dirname(path) == held for held in self.directories
        )
