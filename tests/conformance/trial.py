"""One target under one engine, on a lab host of its own."""

import re
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, Call, Lab, read_calls, venv
from harness.calls import fell_back

from .targets import DIFFERENCES, FALLBACKS, LOCAL, NO_CALLS, TARGETS

ENGINES = {
    "stock": [],
    "hopstack": ["ANSIBLE_STRATEGY=hopstack.core.linear"],
    "transport": ["ANSIBLE_TRANSPORT=hopstack.core.ssh"],
}
CALL_LOG = "var/log/calls.jsonl"


@dataclass(frozen=True)
class Trial:
    core: str
    directory: Path
    target: str
    engine: str

    def file(self, kind: str) -> Path:
        return self.directory / self.engine / f"{self.target}.{kind}"

    @property
    def verdict(self) -> str:
        """`pass`, `FAIL`, `TIMEOUT`, or nothing before the first run."""
        return self.file("verdict").read_text() if self.file("verdict").exists() else ""

    @property
    def names(self) -> tuple[str, str]:
        """How a list in targets.py names the target: for every version, or for one side of 2.19."""
        return self.target, f"{self.target} {'up to 2.18' if self.core < '2.19' else 'from 2.19'}"

    @property
    def difference(self) -> str | None:
        """Why the target cannot pass under hopstack, if that is known."""
        return next((DIFFERENCES[name] for name in self.names if name in DIFFERENCES), None)

    @property
    def modules(self) -> list[Call]:
        return [call for call in read_calls(self.file("calls.jsonl")) if call.kind == "module"]

    @property
    def surprises(self) -> set[str]:
        """The reasons of the fallbacks that the target has no cause for. A call that got no answer is no fallback."""
        allowed = [re.escape(words) for words, targets in FALLBACKS.items() if self.target in targets.split()]
        calls = [call for call in read_calls(self.file("calls.jsonl")) if call.reason or call.round_trips]
        return {reason for _, reason in fell_back(calls, allowed)}

    @property
    def bypassed(self) -> bool:
        """Whether a target that is there for its calls passed and made none through hopstack."""
        expected = self.target in TARGETS and NO_CALLS[self.engine].isdisjoint(self.names)
        return expected and self.verdict == "pass" and not read_calls(self.file("calls.jsonl"))

    def forget(self) -> None:
        for kind in ("verdict", "calls.jsonl"):
            self.file(kind).unlink(missing_ok=True)

    def run(self, lab: Lab, timeout: float) -> float:
        """Record the verdict, the output and the call log, and return the seconds it took."""
        self.file("log").parent.mkdir(exist_ok=True)
        tools, tests = venv(self.core), self.directory / "test"
        prefix = "hopstack.core." if self.engine == "transport" else ""
        connection = prefix + ("local" if self.target in LOCAL else "ssh")
        command = ["env", f"HOPSTACK_CALL_LOG=/{CALL_LOG}", *ENGINES[self.engine], ROOT / "tests/conformance/in-host"]
        argv = lab.argv("on", "infra1", *command, tools, tests, self.target, connection)
        started = time.monotonic()
        try:
            lab.up(1, 0, share=(ROOT, tools, tests, *_base_python(tools)))
            with self.file("log").open("wb") as log:
                streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
                try:
                    verdict = "FAIL" if subprocess.call(argv, timeout=timeout, **streams) else "pass"
                except subprocess.TimeoutExpired:
                    verdict = "TIMEOUT"
            if (calls := lab.dir / "hosts/infra1/delta" / CALL_LOG).exists():
                shutil.copyfile(calls, self.file("calls.jsonl"))
            self.file("verdict").write_text(verdict)
        finally:
            lab.down()
        return time.monotonic() - started


def _base_python(tools: Path) -> list[Path]:
    """The installation that the venv links to, unless it is the system's, which the host has too."""
    prefix = (tools / "bin/python").resolve().parents[1]
    return [] if prefix == Path("/usr") else [prefix]
