"""The first code that an agent receives: it turns the other files into modules, and passes them on."""

from __future__ import annotations

import gc
import marshal
import sys
from types import ModuleType

PACKAGE = "_hopstack_agent"


def received(sizes: list[int]) -> list[bytes]:
    """The code that the controller has compiled. A Python without zlib can still relay."""
    deflated = list(map(sys.stdin.buffer.read, sizes))
    try:
        import zlib
    except ImportError:
        return []
    return [zlib.decompress(code, -15) for code in deflated]


class Bundle:
    """The agent's own code. `sources` is in import order, and ends with `main`."""

    def __init__(self, loader: str, sources: dict[str, str], compiled: list[bytes]) -> None:
        self.loader = loader
        self.sources = sources
        self.compiled = compiled or [
            marshal.dumps(compile(source, f"<hopstack>/{name}.py", "exec", dont_inherit=True))
            for name, source in sources.items()
        ]

    def script(self, with_compiled: bool, patience: float) -> bytes:
        """What starts another agent, as the bootstrap command reads it."""
        if with_compiled:
            # The same Python reads this much sooner than it would parse it as literals.
            rest = marshal.dumps((self.loader, self.sources, self.compiled))
            arguments = f"*marshal.loads(sys.stdin.buffer.read({len(rest)}))"
        else:
            rest, arguments = b"", f"{self.loader!r}, {self.sources!r}, []"
        text = f"{self.loader}\nBundle({arguments}).run({patience})".encode()
        return b"%08d%s%s" % (len(text), text, rest)

    def run(self, patience: float) -> None:
        gc.disable()
        for name in (PACKAGE, f"{PACKAGE}.relay", f"{PACKAGE}.runner"):
            sys.modules[name] = ModuleType(name)
            sys.modules[name].__path__ = []
        for path, code in zip(self.sources, self.compiled):
            package, _, name = f"{PACKAGE}/{path}".replace("/", ".").rpartition(".")
            module = sys.modules[f"{package}.{name}"] = ModuleType(f"{package}.{name}")
            module.__package__ = package
            setattr(sys.modules[package], name, module)
            exec(marshal.loads(code), module.__dict__)
        gc.freeze()
        gc.enable()
        sys.modules[PACKAGE].main.serve(self, patience)
