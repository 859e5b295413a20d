"""Puts off generating the methods of the dataclasses in `module_utils`. Few modules call any."""

from __future__ import annotations

import contextlib
import functools
import importlib
from typing import Any, Callable, Iterator

from . import deferred

# From ansible-core 2.19 on.
VALIDATION = "ansible.module_utils._internal._dataclass_validation"


def _method_later(create: Callable[..., Any], name: str, *parts: Any, **context: Any) -> Any:
    @functools.lru_cache(maxsize=1)
    def real() -> Any:
        function = create(name, *parts, **context)
        function.__qualname__ = method.__qualname__
        return function

    def method(*args: Any, **kwargs: Any) -> Any:
        return real()(*args, **kwargs)

    method.__name__ = name
    return method


def _validation_later(inject: Callable[..., None], kind: Any, *options: Any) -> None:
    def validate(instance: Any) -> None:
        inject(kind, *options)
        kind.__post_init__(instance)

    # Any other class has nothing to validate, and gets no method.
    has_field = any("ClassVar" not in str(annotation) for annotation in getattr(kind, "__annotations__", {}).values())
    if has_field or hasattr(kind, "_post_validate"):
        kind.__post_init__ = validate


class _Inspect:
    """What `dataclasses` wants of `inspect`, which is slow to import."""

    def signature(self, *_: Any, **__: Any) -> str:
        """It would become the docstring of a class that has none."""
        return ""

    def get_annotations(self, kind: type) -> dict[str, Any]:
        return dict(vars(kind).get("__annotations__", {}))

    def __getattr__(self, name: str) -> Any:
        return getattr(deferred.load("inspect"), name)


@contextlib.contextmanager
def put_off() -> Iterator[None]:
    """For the classes that are defined in here."""
    substitutes: list[tuple[str, str, Callable[[Any], Any]]] = [
        # Until Python 3.13, which compiles all of a class's methods at once.
        ("dataclasses", "_create_fn", lambda create: functools.partial(_method_later, create)),
        ("dataclasses", "inspect", lambda _: _Inspect()),
        (VALIDATION, "inject_post_init_validation", lambda inject: functools.partial(_validation_later, inject)),
    ]
    with contextlib.ExitStack() as stack:
        for module_name, name, substitute in substitutes:
            module = importlib.import_module(module_name)
            if original := getattr(module, name, None):
                stack.callback(setattr, module, name, original)
                setattr(module, name, substitute(original))
        yield
