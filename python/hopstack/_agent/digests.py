"""`copy` and `fetch` take a file's SHA-1 and straight afterwards its MD5. For a large file, both are taken at once."""

from __future__ import annotations

import contextlib
import os
from typing import Any, Callable

Digest = Callable[[Any], Any]
MIN_SIZE = 4 * 1024 * 1024


def _state(filename: Any) -> tuple[int, ...] | None:
    """None for a small file, and for whatever the digest itself should complain of."""
    with contextlib.suppress(OSError, TypeError, ValueError):
        found = os.stat(filename)
        if found.st_size >= MIN_SIZE and os.path.isfile(filename):
            return found.st_dev, found.st_ino, found.st_size, found.st_ctime_ns
    return None


def paired(sha1: Digest, md5: Digest) -> tuple[Digest, Digest]:
    """Replacements for the two functions. An MD5 that failed is taken again, so that it raises for its caller."""
    ahead: dict[object, Any] = {}

    def take_md5(filename: Any, state: object) -> None:
        with contextlib.suppress(Exception):
            ahead[state] = md5(filename)

    def first(filename: Any) -> Any:
        state = _state(filename)
        if not state:
            return sha1(filename)
        import threading

        # A task's timeout raises in `sha1`, and must not wait for this.
        beside = threading.Thread(target=take_md5, args=(filename, state), daemon=True)
        # A target may have no thread to spare.
        with contextlib.suppress(RuntimeError):
            beside.start()
        digest = sha1(filename)
        if beside.ident:
            beside.join()
        return digest

    def second(filename: Any) -> Any:
        return ahead.pop(_state(filename), None) or md5(filename)

    return first, second


def pair_in_module() -> None:
    """In `copy`'s own process. Only its first SHA-1, which is the source's, has an MD5 after it."""
    from ansible.module_utils.basic import AnsibleModule

    sha1 = AnsibleModule.sha1

    def sha1_of_source(module: Any, filename: Any) -> Any:
        AnsibleModule.sha1 = sha1
        first, module.md5 = paired(module.sha1, module.md5)
        return first(filename)

    AnsibleModule.sha1 = sha1_of_source
