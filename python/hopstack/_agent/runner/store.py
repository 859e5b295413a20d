"""The files of module payloads, by content hash: received once, compiled once, and imported from memory."""

from __future__ import annotations

import contextlib
import json
import marshal
import os
import sys
import warnings
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType

from ..relay import wire

# Where files that are in memory alone claim to be. No one can create this path.
NOWHERE = "/dev/null/ansible_payload.zip"


def _inflated(data: memoryview) -> bytes:
    import zlib

    return zlib.decompress(data, -15)


class File:
    def __init__(self, name: str, deflated: bool, stored: memoryview, code: memoryview, is_code_deflated: bool) -> None:
        self.name = name
        self.deflated = deflated
        self.stored = stored
        self.compiled: memoryview | bytes = b"" if is_code_deflated else code
        self._deflated_code = code if is_code_deflated else None
        self._loaded: CodeType | None = None

    def source(self) -> bytes:
        return _inflated(self.stored) if self.deflated else bytes(self.stored)

    def compile(self) -> None:
        """An error is left for the import to raise, inside the module's own process."""
        if not self.compiled and self.name.endswith(".py"):
            with contextlib.suppress(Exception), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                given = self._deflated_code
                self.compiled = _inflated(given) if given else marshal.dumps(self._compile(NOWHERE))

    def load(self) -> list[str]:
        """Keeps the code ready, so that no fork has to build it again. Returns the names that it uses."""
        self._loaded = self._loaded or (marshal.loads(self.compiled) if self.compiled else None)
        return list(self._loaded.co_names) if self._loaded else []

    def code(self, root: str) -> CodeType:
        if not self.compiled:
            return self._compile(root)
        code: CodeType = self._loaded or marshal.loads(self.compiled)
        if root != NOWHERE:
            sys.modules["_imp"]._fix_co_filename(code, f"{root}/{self.name}")
        return code

    def _compile(self, root: str) -> CodeType:
        return compile(self.source(), f"{root}/{self.name}", "exec", dont_inherit=True)


class Store:
    def __init__(self) -> None:
        self._files: dict[str, File] = {}

    def receive(self, body: bytes) -> None:
        entries, blob = wire.split_document(body)
        start = 0
        for digest, name, deflated, stored_size, compiled_size, is_code_deflated in entries:
            middle = start + stored_size
            end = middle + compiled_size
            self._files[digest] = File(name, deflated, blob[start:middle], blob[middle:end], is_code_deflated)
            start = end

    def lend(self, digests: list[str], with_compiled: bool) -> bytes:
        """The frame that gives these files to an agent beneath this one."""
        entries, parts = [], []
        for digest in digests:
            file = self._files[digest]
            if with_compiled:
                file.compile()
            compiled = file.compiled if with_compiled else b""
            entries.append((digest, file.name, file.deflated, len(file.stored), len(compiled), False))
            parts += [file.stored, compiled]
        return wire.frame(wire.FILES, 0, wire.document(entries), *parts)

    def payload(self, digest: str) -> dict[str, File]:
        """The files, by name, that the manifest with this digest lists."""
        files = [self._files[listed] for listed in json.loads(self._files[digest].source())]
        for file in files:
            file.compile()
        return {file.name: file for file in files}


class Importer:
    """Finds and loads modules in one payload, as zipimport would."""

    def __init__(self) -> None:
        self.files: dict[str, File] = {}
        self.root = NOWHERE
        self._specs: dict[File | None, ModuleSpec] = {}

    def find_ahead(self, name: str) -> None:
        """Works out here what every fork that runs this module would."""
        spec = self.find_spec(name)
        if spec and spec.cached:
            self._specs[self.file_of(name)] = spec

    def file_of(self, module: str) -> File | None:
        path = module.replace(".", "/")
        return self.files.get(f"{path}/__init__.py") or self.files.get(f"{path}.py")

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        file = self.file_of(name)
        if file in self._specs and self.root == NOWHERE:
            return self._specs[file]
        directory = name.replace(".", "/")
        if file:
            spec = ModuleSpec(name, self, origin=f"{self.root}/{file.name}")  # type: ignore[arg-type]
            spec.has_location = True
        elif name.startswith("ansible") and any(other.startswith(directory + "/") for other in self.files):
            spec = ModuleSpec(name, None)
        else:
            return None
        if not file or file.name.endswith("/__init__.py"):
            spec.submodule_search_locations = [f"{self.root}/{directory}"]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        exec(self.get_code(module.__spec__.name), module.__dict__)

    def get_code(self, name: str) -> CodeType:
        return self._require(name).code(self.root)

    def get_source(self, name: str) -> str:
        from importlib.util import decode_source

        return decode_source(self._require(name).source())

    def get_data(self, path: str) -> bytes:
        file = self.files.get(os.path.relpath(path, self.root))
        if not file:
            raise FileNotFoundError(path)
        return file.source()

    def get_resource_reader(self, name: str) -> object:
        """A payload that reads its resources is on disk too."""
        import zipimport

        parent = name.rpartition(".")[0].replace(".", "/")
        return zipimport.zipimporter(f"{self.root}/{parent}").get_resource_reader(name)

    @property
    def archive(self) -> str:
        """Python 3.9 finds resources through this."""
        return self.root

    def _require(self, name: str) -> File:
        file = self.file_of(name)
        if not file:
            raise ImportError(f"{name} is not in the module's payload", name=name)
        return file
