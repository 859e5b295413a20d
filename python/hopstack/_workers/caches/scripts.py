"""The script of one of ansible-core's modules, without its arguments or its archive (`archives.py`)."""

from __future__ import annotations

import dataclasses
import functools
import json
import os
import pickle
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ansible import constants as C
from ansible.executor import module_common
from ansible.plugins import action

from hopstack._plugins.commands import ABRIDGED

from .. import versions
from ..patches import Patches
from ..safety import BUILTIN
from . import archives
from .shared import SharedCache

# Of the other arguments of `modify_module`, only PowerShell's wrapper makes use.
_DECISIVE = ("module_name", "module_path", "module_compression")
_NO_PARAMETERS = b"""\nparams='{"ANSIBLE_MODULE_ARGS": {}}',"""


class _Form(NamedTuple):
    module: Any
    before: bytes
    after: bytes
    archive: bytes


def _build_form(modify: Callable[..., Any], request: dict[str, Any]) -> _Form | None:
    # The call that makes an archive puts all of it in the script.
    _, module = (modify(**request | {"module_args": {}}) for _ in range(2))
    before, found, after = module.b_module_data.partition(_NO_PARAMETERS)
    archive = archives.file_named_in(after)
    return _Form(dataclasses.replace(module, b_module_data=b""), before, after, archive) if found and archive else None


@functools.cache
def _interpreter_line(path: str) -> tuple[str, Any]:
    interpreter, arguments = module_common._extract_interpreter(Path(path).read_bytes())
    return interpreter or "/usr/bin/python", arguments


def _shebang(request: dict[str, Any]) -> Any:
    """If the interpreter is yet to be discovered, this raises the error that says so."""
    interpreter, arguments = _interpreter_line(request["module_path"])
    variables, templar = request["task_vars"], request["templar"]
    return module_common._get_shebang(interpreter, variables, templar, arguments, request["remote_is_local"])[0]


def _is_json(value: Any) -> bool:
    """Whether Ansible's `legacy` encoder would do nothing but drop tags, which Python's own does too."""
    scalars, lists, dictionaries = versions.json_types()
    if type(value) in dictionaries:
        value = value.values()
    elif type(value) not in lists:
        return False
    return all(_is_json(part) for part in value if type(part) not in scalars)


def _encoded(arguments: Any, profile: str) -> str:
    is_plain = profile == "legacy" and _is_json(arguments)
    direction = module_common.Direction.CONTROLLER_TO_MODULE
    encoder = None if is_plain else module_common.get_module_encoder(profile, direction)
    return json.dumps({"ANSIBLE_MODULE_ARGS": arguments}, cls=encoder)


def _builder(shared: SharedCache, original: Callable[..., Any]) -> Callable[..., Any]:
    extensions = [name for name in C.config.get_configuration_definitions() if name.startswith("_ANSIBALLZ_")]
    forms: dict[str, _Form | None] = {}

    def form_for(request: dict[str, Any]) -> _Form | None:
        setting = functools.partial(C.config.get_config_value, variables=request["task_vars"])
        open_files = setting("PYTHON_MODULE_RLIMIT_NOFILE")
        if not isinstance(open_files, int) or any(setting(name) is not None for name in extensions):
            return None
        # Ansible warns of any other compression.
        if not hasattr(zipfile, str(request.get("module_compression"))):
            return None
        shebang = _shebang(request)
        key = ascii([*map(request.get, _DECISIVE), open_files, shebang])
        if key not in forms:
            pickled = shared.get(b"script " + key.encode(), lambda: pickle.dumps(_build_form(original, request)))
            forms[key] = pickle.loads(pickled)
        form = forms[key]
        # An interpreter that is a template may have had another value by the time that the form was built.
        return form if form and form.module.shebang == shebang else None

    def modify_module(**request: Any) -> Any:
        form = form_for(request) if ABRIDGED.get() and request["module_path"].startswith(BUILTIN) else None
        # A task may have emptied Ansible's temporary directory.
        if not form or not os.access(form.archive, os.F_OK):
            return original(**request)
        try:
            parameters = _encoded(request["module_args"], form.module.serialization_profile)
        except TypeError:
            return original(**request)
        script = b"%s\nparams=%a,%s" % (form.before, parameters, form.after)
        return dataclasses.replace(form.module, b_module_data=script)

    return modify_module


def install(patches: Patches, shared: SharedCache) -> None:
    if hasattr(module_common, "_CachedModule"):
        builder = functools.partial(_builder, shared)
        patches.wrap(action, "modify_module", builder, "module_name", "module_path", "module_args", "templar")
