"""Saves the main process parsing a play's `vars_files` again for each host and task. The key is the content."""

from __future__ import annotations

import functools
import multiprocessing
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ansible.parsing.dataloader import DataLoader

from hopstack._compat.patches import Patches
from hopstack._compat.variables import watch_exposure
from hopstack._compat.vars_files import is_kept, is_vars_file

from . import Speedup

# A template gets a set itself, and may change it.
_SET_TAG = re.compile(rb"(!|2002:)set\b")


def _content(path: str) -> bytes | None:
    """A pipe, such as a shell's `<(...)`, can be read only once."""
    try:
        return Path(path).read_bytes() if os.path.isfile(path) else None
    except OSError:
        return None


def _loader(parsed: dict[str, tuple[bytes, Any]], load: Callable[..., Any]) -> Callable[..., Any]:
    def load_from_file(loader: Any, file_name: str, *args: Any, **options: Any) -> Any:
        # Within a task, the parser's warnings are part of the result.
        if not is_vars_file(options) or multiprocessing.parent_process():
            return load(loader, file_name, *args, **options)
        path = loader.path_dwim(file_name)
        content = None if is_kept(loader, path) else _content(path)
        if (known := parsed.get(path)) and known[0] == content:
            return known[1]
        data = load(loader, file_name, **options)
        # A task may have been writing it.
        if content is not None and content == _content(path) and not _SET_TAG.search(content):
            parsed[path] = content, data
        return data

    return load_from_file


def install(patches: Patches) -> None:
    parsed: dict[str, tuple[bytes, Any]] = {}
    patches.wrap(DataLoader, "load_from_file", functools.partial(_loader, parsed))
    watch_exposure(patches, parsed.clear)


SPEEDUP = Speedup(
    {"ansible.parsing.dataloader": "DataLoader.load_from_file", "ansible.template.vars": "AnsibleJ2Vars.__getitem__"},
    install,
)
