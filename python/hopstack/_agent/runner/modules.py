"""Runs each module in a fork of this process, which has imported `module_utils.basic` and no module."""

from __future__ import annotations

import os
import signal
import sys
from typing import TYPE_CHECKING

from ..relay import identity, wire
from ..relay.processes import Child
from ..relay.scratch import Scratch
from ..relay.streams import Link
from . import brief_stat, task
from .preload import WARM, Preloaded
from .store import File, Store

if TYPE_CHECKING:
    from .. import messages

REPORT = 0


class Call(Child):
    """Holds a small result back until the module has exited, so that it travels as one packet."""

    def __init__(self, link: Link, number: int) -> None:
        super().__init__(link, number)
        self._held: list[tuple[int, bytes]] = []
        self._held_size = 0
        self._report = b""

    def emit(self, kind: int, data: bytes) -> None:
        if kind == REPORT:
            self._report += data
            return
        self._credit -= len(data)
        self._held.append((kind, data))
        self._held_size += len(data)
        if self._held_size >= wire.CHUNK or not self._credit:
            self._send_held()

    def finish(self, result: messages.Exit | None = None) -> None:
        self._send_held()
        self.result["libraries"] = self._report.decode(errors="replace").split()
        super().finish(result)

    def waits_for(self, kind: int) -> bool:
        return kind != REPORT

    def _on_exit(self, status: int) -> None:
        if os.WIFSIGNALED(status) and os.WTERMSIG(status) not in (signal.SIGINT, signal.SIGPIPE):
            core = " (core dumped)" * os.WCOREDUMP(status)
            self.result["killed_by"] = f"{signal.strsignal(os.WTERMSIG(status))}{core}"
        super()._on_exit(status)

    def report_pipe(self) -> int:
        reader, writer = self.link.loop.pipe()
        self.connect(None, {**self._outputs, reader: REPORT})
        return writer

    def _send_held(self) -> None:
        for kind, data in self._held:
            self.link.uplink.send(kind, self.number, data)
        self._held.clear()
        self._held_size = 0


class Runner:
    def __init__(self, store: Store, preloaded: Preloaded, scratch: Scratch, python_name: bytes) -> None:
        self._python_name = python_name
        self._store = store
        self._scratch = scratch
        self._preloaded = preloaded
        self._payloads: dict[str, dict[str, File]] = {}
        self._archives: dict[str, str] = {}

    def run(self, call: Call, request: messages.Module, params: bytes) -> None:
        digest = request["payload"]
        first = digest not in self._payloads
        if first:
            self._payloads[digest] = self._store.payload(digest)
        files = self._payloads[digest]
        is_warm = self._preloaded.prepare(request, files)
        if failure := self._preloaded.failures.get(digest):
            call.finish({"code": 0, "declined": failure})
            return
        is_stat = (
            is_warm and request["unwrapped"] and request["name"] == "ansible.modules.stat" and WARM[0] in sys.modules
        )
        if is_stat and (answer := brief_stat.answer(params, request["environment"], call.link.mounts)):
            call.link.uplink.send(wire.DATA, call.number, answer)
            call.finish({"code": 0})
            return
        # The acknowledgement has waited until now, so that it and an answer from this process travel together.
        call.link.uplink.flush()
        archive = self._archive(digest, files) if request["on_disk"] else None

        def main() -> int:
            identity.rename(self._python_name)
            return task.run(request, params, self._preloaded.enter(files, archive, is_warm), first)

        fds = call.pipes()
        call.close_input()
        if first:
            fds.append(call.report_pipe())
        call.start(fds, main)

    def _archive(self, digest: str, files: dict[str, File]) -> str:
        """The payload as a real zip file, for modules that hand it to another interpreter."""
        if not os.path.exists(self._archives.get(digest, "")):
            import zipfile

            path = f"{self._scratch.make_private()}/ansible_payload.zip"
            with zipfile.ZipFile(path, "w") as archive:
                for name, file in files.items():
                    archive.writestr(zipfile.ZipInfo(name), file.source())
                archive.writestr(zipfile.ZipInfo("sitecustomize.py"), f"import sys\nsys.path.insert(0, {path!r})\n")
            self._archives[digest] = path
        return self._archives[digest]
