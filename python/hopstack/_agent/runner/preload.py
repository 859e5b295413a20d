"""What the agent imports ahead of its forks: a fixed list, and never a module's own code."""

from __future__ import annotations

import contextlib
import gc
import importlib
import sys
from typing import TYPE_CHECKING, Iterable, Iterator

from . import run_command, task
from .store import File, Importer

if TYPE_CHECKING:
    from .. import messages

# None of these looks at the machine, or warns, when it is imported, beyond what the fingerprint covers.
WARM = (
    "ansible.module_utils.basic",
    "ansible.module_utils.common.sentinel",
    "ansible.module_utils._internal._ansiballz._loader",
    "ansible.module_utils._internal._json._profiles._module_legacy_c2m",
    "ansible.module_utils._internal._json._profiles._module_legacy_m2c",
    "ansible.modules",
)
WARM_IF_USED = {"base64", "calendar", "configparser", "ctypes.util", "filecmp", "glob", "pty", "socket"}
# Every page that the agent holds makes each fork dearer, so large payloads stay marshalled.
MAX_LOADED_FILES = 8


def _ansible_modules() -> list[str]:
    return [name for name in sys.modules if name.partition(".")[0] in ("ansible", "ansible_collections")]


def _forget_ansible() -> None:
    for name in _ansible_modules():
        del sys.modules[name]


@contextlib.contextmanager
def _uncollected() -> Iterator[None]:
    """Collections in a fork then leave the parent's pages alone."""
    gc.disable()
    yield
    gc.freeze()
    gc.enable()


class Preloaded:
    def __init__(self) -> None:
        self._importer = Importer()
        self._files: dict[str, File] = {}
        self._calls: dict[str, int] = {}
        self._fits: dict[str, bool] = {}
        # Why a payload's modules need a new interpreter.
        self.failures: dict[str, str] = {}

    def prepare(self, request: messages.Module, files: dict[str, File]) -> bool:
        """Imports what this call makes worthwhile, and says whether the payload agrees with all that is imported."""
        name, digest = request["name"], request["payload"]
        calls = self._calls[digest] = self._calls.get(digest, 0) + 1
        if calls <= 2 and self._agrees(files):
            with _uncollected():
                if calls == 1:
                    self._import(digest, files, WARM)
                    self._importer.find_ahead(name)
                if request["quick_commands"] and run_command.BASIC in sys.modules:
                    run_command.install()
                # The module's own file is sure to be needed. The others pay only if it comes again.
                self._load([self._importer.file_of(name)] if calls == 1 else files.values())
        if digest not in self._fits:
            self._fits[digest] = self._agrees(files)
        return self._fits[digest]

    def add(self, digest: str, files: dict[str, File], *packages: str) -> None:
        if self._agrees(files):
            with _uncollected():
                self._import(digest, files, (*WARM, *packages))

    def enter(self, files: dict[str, File], archive: str | None, fits: bool) -> str:
        """In the fork: has imports find this payload, and returns its path."""
        self._importer.files = files
        self._importer.root = archive or self._importer.root
        if archive or not fits:
            _forget_ansible()
        return self._importer.root

    def _agrees(self, files: dict[str, File]) -> bool:
        """A role may bring its own version of a file."""
        return all(files.get(name, file) is file for name, file in self._files.items())

    def _import(self, digest: str, files: dict[str, File], names: Iterable[str]) -> None:
        if self._importer not in sys.meta_path:
            sys.meta_path.insert(0, self._importer)
        self._importer.files = files
        names = [name for name in names if name not in sys.modules and self._importer.file_of(name)]
        if not names:
            return
        try:
            task.check_python()
            for name in names:
                importlib.import_module(name)
        except (Exception, SystemExit) as error:
            # Such as a Python too old for this ansible-core. A new interpreter meets that again, and reports it.
            self.failures[digest] = f"the agent cannot import module_utils: {type(error).__name__}: {error}"
            _forget_ansible()
            self._files.clear()
        self._files.update((file.name, file) for file in map(self._importer.file_of, _ansible_modules()) if file)
        self._fits.clear()

    def _load(self, files: Iterable[File | None]) -> None:
        cold = [file for file in files if file and file.name not in self._files]
        if len(cold) <= MAX_LOADED_FILES:
            for name in WARM_IF_USED.intersection(name for file in cold for name in file.load()):
                with contextlib.suppress(Exception):
                    importlib.import_module(name)
