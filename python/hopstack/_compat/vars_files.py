"""A fork has the `vars_files` that the main process read for its task. A worker gets those, and not what is on disk.

The patches are on the class, since up to 2.18 a result may hold the loader, and has to be pickled.
"""

from __future__ import annotations

import functools
import pickle
import sys
from collections.abc import Callable
from typing import Any

from ansible.errors import AnsibleFileNotFound
from ansible.parsing.dataloader import DataLoader

from .patches import Patches
from .version import VERSION

KIND = "vars_file"
# Gets a key for one step of reading a file, and the step itself.
Around = Callable[[str, Callable[[], Any]], Any]


def is_vars_file(options: dict[str, Any]) -> bool:
    """Whether these are the options of `load_from_file` for one of a play's `vars_files`."""
    return options.get("cache") == ("vaulted" if VERSION >= (2, 17) else False) and bool(options.get("unsafe"))


def is_kept(loader: Any, path: str) -> bool:
    """Whether Ansible would not read this one of the `vars_files` again."""
    return VERSION >= (2, 17) and path in loader._FILE_CACHE


def _intercept(patches: Patches, around: Around) -> None:
    """There are two steps: where a name leads, and what that file holds."""

    def finder(find: Callable[..., str]) -> Callable[..., Any]:
        def path_dwim_relative_stack(loader: Any, paths: Any, dirname: str, source: str, is_role: bool = False) -> Any:
            step = functools.partial(find, loader, paths, dirname, source, is_role)
            return around(repr((KIND, str(source), *map(str, paths))), step) if dirname == "vars" else step()

        return path_dwim_relative_stack

    def reader(load: Callable[..., Any]) -> Callable[..., Any]:
        def load_from_file(loader: Any, file_name: str, *args: Any, **more: Any) -> Any:
            step = functools.partial(load, loader, file_name, *args, **more)
            return around(f"{KIND} {file_name}", step) if is_vars_file(more) else step()

        return load_from_file

    patches.wrap(DataLoader, "path_dwim_relative_stack", finder)
    patches.wrap(DataLoader, "load_from_file", reader)


class Record:
    """In the main process. A file that is missing is noted as the class of that error."""

    def __init__(self, patches: Patches) -> None:
        self._latest: dict[str, Any] = {}
        self.unsent: dict[str, Any] = {}
        # 2.16 puts what it has read again in its cache of parsed files, in the place of what workers have there.
        self.replaced: dict[str, Any] = {}
        _intercept(patches, self._take)

    def _take(self, key: str, step: Callable[[], Any]) -> Any:
        try:
            outcome = step()
        except AnsibleFileNotFound:
            self._note(key, AnsibleFileNotFound)
            raise
        self._note(key, sys.intern(outcome) if type(outcome) is str else outcome)
        return outcome

    def _note(self, key: str, outcome: Any) -> None:
        """The cache of parsed files gives the same object while a file is unchanged."""
        if self._latest.get(key, self) is not outcome:
            kind, _, path = key.partition(" ")
            if VERSION < (2, 17) and kind == KIND and key in self._latest and outcome is not AnsibleFileNotFound:
                self.replaced[path] = outcome
            self._latest[key] = self.unsent[key] = outcome


class Replay:
    """In a worker, within a `with`. Jobs share what is unpickled for as long as the main process keeps its own."""

    def __init__(self) -> None:
        self._outcomes: dict[str, Callable[[], Any]] = {}
        self._is_on = False
        # These last as long as the worker.
        _intercept(Patches(), self._take)

    def note(self, key: str, data: bytes) -> None:
        self._outcomes[key] = functools.cache(lambda: pickle.loads(data))

    def __enter__(self) -> None:
        self._is_on = True

    def __exit__(self, *_: object) -> None:
        self._is_on = False

    def _take(self, key: str, step: Callable[[], Any]) -> Any:
        outcome = self._outcomes.get(key, step)() if self._is_on else step()
        if outcome is AnsibleFileNotFound:
            raise AnsibleFileNotFound
        return outcome
