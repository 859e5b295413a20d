"""Compiles code for agents in the broker (`src/payload/bytecode.rs`). It imports little: each run waits for it."""

import _imp
import marshal
import os
import sys
import zlib
from importlib.machinery import SourceFileLoader
from types import CodeType

# As an agent reports its own (`src/hop/bootstrap.rs`).
DIALECT = f"{sys.modules['_frozen_importlib_external'].MAGIC_NUMBER.hex()}-{sys.flags.optimize}"
# Where the agent's own files claim to be.
OWN = "<hopstack>/"


def _installed(path: str, source: bytes) -> CodeType | None:
    """The code of a file on the controller that has this very content. As a rule, pip has compiled it."""
    loader = SourceFileLoader("payload", path)
    return loader.get_code("payload") if os.path.isfile(path) and loader.get_data(path) == source else None


def compiled(packages: str, root: str, name: str, deflated: bool, stored: bytes) -> bytes:
    """`packages` is where ansible-core is installed, and `root` where an agent takes a payload to be."""
    if not name.endswith(".py"):
        return b""
    source = zlib.decompress(stored, -zlib.MAX_WBITS) if deflated else stored
    is_own = name.startswith(OWN)
    path = f"{os.path.dirname(__file__)}/_agent/{name.removeprefix(OWN)}" if is_own else f"{packages}/{name}"
    code = _installed(path, source) or compile(source, name, "exec", dont_inherit=True)
    _imp._fix_co_filename(code, name if is_own else f"{root}/{name}")  # type: ignore[attr-defined]
    return zlib.compress(marshal.dumps(code), 1, -zlib.MAX_WBITS)
