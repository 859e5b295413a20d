"""Runs each module in a fork of this process, which has imported `module_utils.basic` and no module."""

from __future__ import annotations

import gc
import importlib
import os
import sys
from typing import Any

from . import task, wire
from .processes import Child
from .scratch import Scratch
from .store import File, Importer, Store
from .streams import Link

WARM = (
    "ansible.module_utils.basic",
    "ansible.module_utils._internal._ansiballz._loader",
    "ansible.module_utils._internal._json._profiles._module_legacy_c2m",
    "ansible.module_utils._internal._json._profiles._module_legacy_m2c",
)
REPORT = 0


def _ansible_modules() -> list[str]:
    return [name for name in sys.modules if name.partition(".")[0] in ("ansible", "ansible_collections")]


def _forget_ansible() -> None:
    for name in _ansible_modules():
        del sys.modules[name]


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

    def finish(self, **result: Any) -> None:
        self._send_held()
        super().finish(libraries=self._report.decode(errors="replace").split(), **result)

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
    def __init__(self, store: Store, scratch: Scratch) -> None:
        self._store = store
        self._scratch = scratch
        self._importer = Importer()
        self._payloads: dict[str, tuple[dict[str, File], bool]] = {}
        self._archives: dict[str, str] = {}
        self._warm: list[File] | None = None

    def run(self, call: Call, request: dict[str, Any], params: bytes) -> None:
        digest = request["payload"]
        first = digest not in self._payloads
        if first:
            files = self._store.payload(digest)
            if self._warm is None:
                self._warm = self._warm_up(files)
            # A role may bring its own version of a file that is warm.
            self._payloads[digest] = files, all(files.get(file.name) is file for file in self._warm)
        files, fits_warm = self._payloads[digest]
        archive = self._archive(digest, files) if request["on_disk"] else None

        def main() -> int:
            self._importer.files = files
            if archive:
                self._importer.root = archive
            if archive or not fits_warm:
                _forget_ansible()
            return task.run(request, params, self._importer.root, first)

        fds = call.pipes()
        call.close_input()
        if first:
            fds.append(call.report_pipe())
        call.start(fds, main)

    def _warm_up(self, files: dict[str, File]) -> list[File]:
        self._importer.files = files
        sys.meta_path.insert(0, self._importer)
        gc.disable()
        try:
            for name in WARM:
                if self._importer.file_of(name):
                    importlib.import_module(name)
        except (Exception, SystemExit):
            # Such as a Python too old for this ansible-core. The module meets it again, and reports it.
            _forget_ansible()
        # Collections in a fork then leave the parent's pages alone.
        gc.freeze()
        gc.enable()
        return [file for file in map(self._importer.file_of, _ansible_modules()) if file]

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
