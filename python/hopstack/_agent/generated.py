"""Puts off generating the methods of the dataclasses in `module_utils`. Few modules call any."""

from __future__ import annotations

import contextlib
import functools
import importlib
from typing import Any, Callable, Iterator

# From ansible-core 2.19 on.
VALIDATION = "ansible.module_utils._internal._dataclass_validation"


def _method_later(create: Callable[..., Any], name: str, *parts: Any, **context: Any) -> Any:
    # A class's documentation is made from the signature of its constructor.
    if name == "__init__":
        return create(name, *parts, **context)
    real = functools.lru_cache(maxsize=1)(lambda: create(name, *parts, **context))

    def method(*args: Any) -> Any:
        return real()(*args)

    method.__name__ = name
    return method


def _validation_later(inject: Callable[..., None], kind: Any, *options: Any) -> None:
    def validate(instance: Any) -> None:
        inject(kind, *options)
        kind.__post_init__(instance)

    # A class that has a field is sure to get this method.
    if any("ClassVar" not in str(annotation) for annotation in vars(kind).get("__annotations__", {}).values()):
        kind.__post_init__ = validate
    else:
        inject(kind, *options)


@contextlib.contextmanager
def put_off() -> Iterator[None]:
    """For the classes that are defined in here."""
    generators: list[tuple[str, str, Callable[..., Any]]] = [
        # Until Python 3.13, which compiles all of a class's methods at once.
        ("dataclasses", "_create_fn", _method_later),
        (VALIDATION, "inject_post_init_validation", _validation_later),
    ]
    with contextlib.ExitStack() as stack:
        for module_name, name, later in generators:
            module = importlib.import_module(module_name)
            if original := getattr(module, name, None):
                stack.callback(setattr, module, name, original)
                setattr(module, name, functools.partial(later, original))
        yield
