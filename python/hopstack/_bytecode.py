"""Compiles code for agents in the broker (`src/payload/bytecode.rs`). It imports little: each run waits for it."""

import _imp
import marshal
import os
import sys
import zlib
from importlib.machinery import SourceFileLoader
from types import CodeType

_external = sys.modules["_frozen_importlib_external"]
# As an agent reports its own (`src/hop/bootstrap.rs`).
DIALECT = f"{_external.MAGIC_NUMBER.hex()}-{sys.flags.optimize}"
# Where the agent's own files claim to be.
OWN = "<hopstack>/"


def _installed(path: str, source: bytes) -> CodeType | None:
    """The code of a file on the controller that has this very content. As a rule, pip has compiled it."""
    loader, cached = SourceFileLoader("payload", path), _external.cache_from_source(path)
    if not os.path.isfile(path) or loader.get_data(path) != source:
        return None
    # Python itself goes by the size and by `st_mtime` in whole seconds, which an edit may leave as they were.
    is_stale = os.path.isfile(cached) and os.stat(path).st_ctime_ns > os.stat(cached).st_mtime_ns
    return None if is_stale else loader.get_code("payload")


def compiled(packages: str, root: str, name: str, deflated: bool, stored: bytes) -> bytes:
    """`packages` is where ansible-core is installed, and `root` where an agent takes a payload to be."""
    if not name.endswith(".py"):
        return b""
    source = zlib.decompress(stored, -zlib.MAX_WBITS) if deflated else stored
    is_own = name.startswith(OWN)
    path = f"{os.path.dirname(__file__)}/_agent/{name.removeprefix(OWN)}" if is_own else f"{packages}/{name}"
    code = _installed(path, source) or compile(source, name, "exec", dont_inherit=True)
    _imp._fix_co_filename(code, name if is_own else f"{root}/{name}")  # type: ignore[attr-defined]
    deflater = zlib.compressobj(1, wbits=-zlib.MAX_WBITS)
    return deflater.compress(marshal.dumps(code)) + deflater.flush()
