"""The documents of `src/wire/message.rs`, as the agent sees them. Only the type checker reads this file."""

from __future__ import annotations

from typing import List, Literal, Tuple, TypedDict, Union

# JSON has no bytes, so text that need not be UTF-8 is a list of numbers.
Bytes = List[int]
Environment = List[Tuple[Bytes, Bytes]]


class _Request(TypedDict):
    check: bool


class Terminal(TypedDict):
    name: str
    columns: int
    rows: int


class Command(_Request):
    operation: Literal["command"]
    command: Bytes
    login_shell: bool
    terminal: Terminal | None
    environment: Environment
    directory: Bytes | None
    relay: bool


class Unwrapped(TypedDict):
    profile: str | None
    open_files: int
    secrets: str | None


class Module(_Request):
    operation: Literal["module"]
    payload: str
    name: str
    unwrapped: Unwrapped | None
    is_builtin: bool
    on_disk: bool
    environment: Environment
    directory: Bytes | None
    executable: str | None
    quick_commands: bool


class PathStep(TypedDict):
    step: Literal["make_directory", "make_executable", "remove_directory"]
    path: str


class WriteStep(TypedDict):
    step: Literal["write"]
    path: str
    mode: int
    size: int


FileStep = Union[PathStep, WriteStep]


class Prepare(_Request):
    operation: Literal["prepare"]
    steps: list[FileStep]
    is_followed: bool


class Put(_Request):
    operation: Literal["put"]
    path: Bytes
    mode: int


class Fetch(_Request):
    operation: Literal["fetch"]
    path: Bytes


class Connect(_Request):
    operation: Literal["connect"]
    host: str
    port: int


class Preload(_Request):
    operation: Literal["preload"]
    names: list[str]


class ForkAgent(_Request):
    operation: Literal["fork_agent"]
    payload: str
    package: str


Request = Union[Command, Module, Prepare, Put, Fetch, Connect, Preload, ForkAgent]


class AgentLoan(TypedDict):
    what: Literal["agent"]
    compiled: bool
    patience: int


class FilesLoan(TypedDict):
    what: Literal["files"]
    compiled: bool
    digests: list[str]


Loan = Union[AgentLoan, FilesLoan]


class Hello(TypedDict):
    user: str
    expansions: dict[str, str]
    executable: str
    names: list[str]
    version: str
    machine: str
    token: str
    mounts: list[int]
    is_watched: bool
    is_wrapped: bool
    has_zlib: bool
    has_remote_login: bool


class Exit(TypedDict, total=False):
    code: int
    killed_by: str
    error: str | None
    stale: Literal["interpreter", "login"]
    declined: str
    seconds: float
    is_slow: bool
    mode: int
    libraries: list[str]
