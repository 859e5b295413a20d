"""Ansible's Jinja environment."""

from __future__ import annotations

import importlib
from typing import Any

from .version import VERSION


def jinja_environment() -> Any:
    module = "ansible._internal._templating._jinja_bits" if VERSION >= (2, 19) else "ansible.template"
    return importlib.import_module(module).AnsibleEnvironment
