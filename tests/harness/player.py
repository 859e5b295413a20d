"""Runs of the real ansible-playbook in a lab."""

import os
import select
import shutil
import signal
import subprocess
import tempfile
import textwrap
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .calls import Call, fell_back, read_calls
from .lab import SCRIPTS, Lab
from .paths import WORK, series, venv

OUR_MODES = ("hopstack", "system", "transport")


@dataclass(repr=False)
class Result:
    mode: str
    rc: int
    output: str
    calls: list[Call]
    # Up to 2.18, Ansible itself refuses that.
    pipelines_su: bool = True

    @property
    def modules(self) -> list[Call]:
        return [call for call in self.calls if call.kind == "module"]

    def check(self, expect: int | None = 0, fallbacks: Iterable[str] = (), modules: bool = True) -> "Result":
        """Assert the exit status, that hopstack ran a module, and that each fallback matches one of the patterns."""
        assert expect in (None, self.rc), f"exit status {self.rc}, not {expect}\n{self.output}"
        assert self.modules or not modules or self.mode not in OUR_MODES, f"hopstack ran no module\n{self.output}"
        allowed = [fallbacks] if isinstance(fallbacks, str) else list(fallbacks)
        allowed += [] if self.pipelines_su else ["does not pipeline modules through su"]
        lines = [f"{call.host}: {call.task}: {reason}" for call, reason in fell_back(self.calls, allowed)]
        assert not lines, "\n".join(["fell back:", *lines])
        return self


class Run(subprocess.Popen):
    """A running ansible-playbook. `pid` is its own, and it leads a process group."""

    def __init__(self, argv: list[str], env: Mapping[str, str], mode: str, directory: Path, core: str) -> None:
        self.mode, self.dir, self.series = mode, directory, series(venv(core))
        # A file, since a pipe would stay open for as long as any orphan lives.
        with (directory / "output").open("wb") as log:
            super().__init__(
                argv, env=env, cwd=directory, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )

    @property
    def output(self) -> str:
        return (self.dir / "output").read_text(errors="replace")

    @property
    def calls(self) -> list[Call]:
        return read_calls(self.dir / "calls.jsonl")

    def ends_within(self, timeout: float) -> bool:
        # Popen.wait(timeout) polls, which would add up to 50 ms to the benchmark's figures.
        if self.poll() is None:
            with open(os.pidfd_open(self.pid), "rb") as process:
                select.select([process], [], [], timeout)
        return self.poll() is not None

    def finish(self, timeout: float = 120) -> Result:
        if not self.ends_within(timeout):
            self.stop()
            raise AssertionError(f"still running after {timeout} s\n{self.output}")
        return Result(self.mode, self.returncode, self.output, self.calls, self.series >= "2.19")

    def stop(self) -> None:
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self.wait(30)


class Player:
    """Starts runs, each with its own directory, and stops and removes them on `close`."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.runs: list[Run] = []

    def command(
        self,
        playbook: Path | str,
        *args: object,
        mode: str = "hopstack",
        inventory: Path | str | None = None,
        env: Mapping[str, object] | None = None,
        core: str = "2.19",
    ) -> tuple[list[str], dict[str, str], Path]:
        """The arguments, the environment and the new directory of a run.

        `mode` is an engine of tests/lab/play. A playbook or inventory with a newline is text, not a path.
        """
        (self.lab.dir / "runs").mkdir(exist_ok=True)
        directory = Path(tempfile.mkdtemp(prefix="", dir=self.lab.dir / "runs"))
        directory.chmod(0o755)
        (directory / "tmp").mkdir()
        (directory / "tmp").chmod(0o1777)
        settings = {
            **{name: value for name, value in os.environ.items() if not name.startswith(("ANSIBLE_", "SSH_AUTH"))},
            "PATH": f"{venv(core)}/bin:{os.environ['PATH']}",
            "LC_ALL": "C.UTF-8",
            "LAB_NAME": self.lab.name,
            "INVENTORY": _as_file(inventory, directory / "inventory") if inventory else "",
            "TMPDIR": directory / "tmp",
            "ANSIBLE_HOME": directory / "ansible",
            "ANSIBLE_LOCAL_TEMP": directory / "ansible/tmp",
            "ANSIBLE_COLLECTIONS_PATH": WORK / "collections",
            "HOPSTACK_CALL_LOG": directory / "calls.jsonl",
            **(env or {}),
        }
        # A shell's background job ignores SIGINT, and 2.18 sets no handler of its own.
        argv = ["env", "--default-signal=INT", SCRIPTS / "play", mode, _as_file(playbook, directory / "playbook.yml")]
        argv += args
        return list(map(str, argv)), {name: str(value) for name, value in settings.items()}, directory

    def start(self, playbook: Path | str, *args: object, mode: str = "hopstack", **options) -> Run:
        """Takes what `command` takes."""
        argv, env, directory = self.command(playbook, *args, mode=mode, **options)
        run = Run(argv, env, mode, directory, options.get("core", "2.19"))
        self.runs.append(run)
        return run

    def play(self, playbook, *args, expect=0, fallbacks=(), modules=True, timeout=120, **options) -> Result:
        """`start`, `Run.finish` and `Result.check` in one."""
        return self.start(playbook, *args, **options).finish(timeout).check(expect, fallbacks, modules)

    def stop(self) -> None:
        for run in self.runs:
            run.stop()

    def close(self) -> None:
        self.stop()
        while self.runs:
            shutil.rmtree(self.runs.pop().dir, ignore_errors=True)


def _as_file(source: Path | str, path: Path) -> Path:
    if "\n" not in str(source):
        return Path(source).resolve()
    path.write_text(textwrap.dedent(str(source)))
    return path
