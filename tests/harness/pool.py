"""For the tests of the strategies' workers."""

import re
import textwrap

import pytest

from .paths import CORES

LOCAL = "h[1:4] ansible_connection=local ansible_python_interpreter=/usr/bin/python3\n"
EVERY_CORE = [core if core == "2.19" else pytest.param(core, marks=pytest.mark.extra_core) for core in CORES]
# Those that put a task's warnings in its result.
WITH_WARNINGS = EVERY_CORE[CORES.index("2.19") :]


def local(mode):
    return LOCAL.replace("=local", "=hopstack.core.local") if mode == "transport" else LOCAL


def write(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(textwrap.dedent(text))
    return directory / "play.yml"


def counts(result):
    jobs, forks = re.search(r"hopstack pool: (\d+) jobs, (\d+) forks", result.output).groups()
    return int(jobs), int(forks)
