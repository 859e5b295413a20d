"""A shorter way to a template's scope. From 2.19 on, Ansible wraps every variable anew for each template."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable
from typing import Any

from .. import versions
from ..patches import Patches


def _wrapper(lazy: Any) -> Callable[[Any], Any]:
    kind, store = lazy._LazyValue, lazy._LazyValue.value.__set__

    def lazy_values(values: dict[Any, Any], lazy_options: Any) -> Any:
        items = values if type(values) is dict else dict(values.items())
        # No Python code runs for each value.
        wrapped = list(map(object.__new__, itertools.repeat(kind, len(items))))
        deque(map(store, wrapped, items.values()), maxlen=0)
        source = zip(items, wrapped, strict=True)
        return lazy._LazyValueSource(
            source=source, templar=lazy.TemplateContext.current().templar, lazy_options=lazy_options
        )

    return lambda _: staticmethod(lazy_values)


def install(patches: Patches) -> None:
    lazy = versions.lazy_containers()
    if lazy and lazy._LazyValue.__slots__ == ("value",):
        names = ("_LazyValueSource", "items", "TemplateContext", "current", "templar")
        patches.replace(lazy._AnsibleLazyTemplateDict, "_lazy_values", _wrapper(lazy), names)
