"""Ansible's Jinja environment, and the tags that values have from 2.19 on."""

from __future__ import annotations

import importlib
import operator
from typing import Any

from .version import VERSION

_INERT_TAGS = frozenset(("Origin", "TrustedAsTemplate"))
_name_of = operator.attrgetter("__name__")


def jinja_environment() -> Any:
    module = "ansible._internal._templating._jinja_bits" if VERSION >= (2, 19) else "ansible.template"
    return importlib.import_module(module).AnsibleEnvironment


def has_inert_tags(value: Any) -> bool:
    """From 2.19 on, values have tags. Only those of its origin and of its trust have no effect when one is read."""
    tags = getattr(value, "_ansible_tags_mapping", None)
    return tags is not None and _INERT_TAGS.issuperset(map(_name_of, tags))


def is_literal(value: Any) -> bool:
    """Whether this is text that rendering would give back."""
    is_plain = type(value) is str or (isinstance(value, str) and has_inert_tags(value))
    return is_plain and "{" not in value and not value.startswith("#")
