"""Saves a Python call for each variable of each template: Ansible wraps them all anew, and here one loop in C does."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable
from typing import Any

from hopstack._compat.patches import Patches

from . import Speedup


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
    from ansible._internal._templating import _lazy_containers as lazy

    patches.wrap(lazy._AnsibleLazyTemplateDict, "_lazy_values", _wrapper(lazy))


SPEEDUP = Speedup(
    {"ansible._internal._templating._lazy_containers": "_LazyValue _AnsibleLazyTemplateDict._lazy_values"},
    install,
    since=(2, 19),
)
