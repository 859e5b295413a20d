"""Saves wrapping every variable anew for each template. The wrappers cannot change, so templates share them."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable
from typing import Any

from hopstack import _core
from hopstack._compat.patches import Patches

from . import Speedup

# A smaller dictionary is as quickly wrapped as looked for.
LARGE = 32
# A task's variables, its delegate's and its facts.
KEPT = 4


def _wrapper(lazy: Any, patches: Patches) -> Callable[[Any], Any]:
    kind, store = lazy._LazyValue, lazy._LazyValue.value.__set__
    # Copies of the latest large dictionaries, each with its wrappers.
    latest: deque[tuple[dict[Any, Any], dict[Any, Any]]] = deque(maxlen=KEPT)
    patches.on_undo(latest.clear)

    def wrap(items: dict[Any, Any]) -> dict[Any, Any]:
        # No Python code runs for each value.
        wrapped = list(map(object.__new__, itertools.repeat(kind, len(items))))
        deque(map(store, wrapped, items.values()), maxlen=0)
        return dict(zip(items, wrapped, strict=True))

    def wrap_once(items: dict[Any, Any]) -> dict[Any, Any]:
        # The results thread may be rendering too.
        for plain, wrapped in tuple(latest):
            if _core.are_identical(plain, items):
                return wrapped
        wrapped = wrap(items)
        latest.appendleft((items.copy(), wrapped))
        return wrapped

    def lazy_values(values: dict[Any, Any], lazy_options: Any) -> Any:
        items = values if type(values) is dict else dict(values.items())
        source = wrap_once(items) if len(items) >= LARGE else wrap(items)
        return lazy._LazyValueSource(
            source=source, templar=lazy.TemplateContext.current().templar, lazy_options=lazy_options
        )

    return lambda _: staticmethod(lazy_values)


def install(patches: Patches) -> None:
    from ansible._internal._templating import _lazy_containers as lazy

    patches.wrap(lazy._AnsibleLazyTemplateDict, "_lazy_values", _wrapper(lazy, patches))


SPEEDUP = Speedup(
    {
        "ansible._internal._templating._lazy_containers": """_LazyValue _AnsibleLazyTemplateDict._lazy_values
            _AnsibleLazyTemplateDict.__init__ _AnsibleLazyTemplateMixin.__init__"""
    },
    install,
    since=(2, 19),
)
