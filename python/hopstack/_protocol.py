"""The plain data that crosses to and from the core, as `src/broker/protocol.rs` and `src/bindings/` define it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, TypedDict

if TYPE_CHECKING:
    from ._agent.messages import FileStep, Hello, Terminal


class Command(TypedDict, total=False):
    command: bytes
    login_shell: bool
    terminal: Terminal
    directory: bytes | None


class Speedups(TypedDict):
    no_wrapper: bool
    quick_commands: bool
    warm_facts: bool
    warm_libraries: bool


class Describe(TypedDict):
    measure: bool


class Run(TypedDict):
    command: Command
    stream: bool
    once: bool


class Module(TypedDict):
    command: Command
    shell: bytes | None
    interpreter: bytes
    assignments: bytes
    speedups: Speedups


class Transfer(TypedDict):
    local: bytes
    remote: bytes


class Remove(TypedDict):
    path: str


class CommandAt(TypedDict):
    node: int
    command: bytes


class ConnectFrom(TypedDict):
    node: int
    host: str
    port: int


class Escalation(TypedDict):
    id: str
    method: str
    user: str
    needs_terminal: bool
    listing: str | None
    timeout: int


class Action(TypedDict, total=False):
    """It has exactly one of these."""

    describe: Describe
    command: Run
    module: Module
    put: Transfer
    fetch: Transfer
    remove: Remove
    reset: None
    leave: None
    command_at: CommandAt
    connect_from: ConnectFrom


class Request(TypedDict, total=False):
    action: Action
    limits: dict[str, int | None]
    steps: list[FileStep]
    # The host's name, and the task's own become.
    escalation: tuple[str, Escalation] | None
    # What the broker's log must not show.
    secrets: list[str]


class Place(TypedDict):
    node: int
    transport: str | None
    agent: Hello | None
    round_trip_seconds: float | None


class Measures(TypedDict):
    fast: bool
    reason: str | None
    fix: str | None
    system_ssh: str | None
    round_trips: int
    connect_seconds: float
    remote_seconds: float


class Outcome(Measures):
    code: int
    place: Place | None
    refusal: str | None
    is_become_refused: bool


class Hop(TypedDict):
    kind: str
    host: str
    address: str | None
    port: int | None
    user: str | None
    text: str
    decided_by: str
    named_by: str
    unless_root: bool


class Call(Measures):
    """A line of the call log."""

    host: str
    task: str
    route: str
    kind: Literal["connect", "module", "command", "put", "fetch", "declined"]
    start: float
    seconds: float
