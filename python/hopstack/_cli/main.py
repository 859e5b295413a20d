# PYTHON_ARGCOMPLETE_OK
"""Picks the command. Ansible is imported only once there is one to run."""

from __future__ import annotations

import argparse
import importlib
import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import hopstack

COLLECTION = Path(hopstack.__file__).resolve().parent.parent / "ansible_collections/hopstack/core"
COMMANDS = {
    "compare": "run a playbook without hopstack and with it, and report the differences and the times",
    "route": "show how a host is reached, and connect to nothing",
    "doctor": "check the installation, the settings and every route",
    "shell": "open a terminal, or run a command, in a host or container",
}
GENERAL = ("-h", "--help", "--version")
MODULES = {"compare": "compare.command"}


def version() -> str:
    return str(json.loads((COLLECTION / "MANIFEST.json").read_bytes())["collection_info"]["version"])


def _command_first(words: list[str]) -> list[str]:
    """OpenStack-Ansible's wrapper puts its options in front. A name just after an option may be that option's value."""
    own = words[: words.index("--")] if "--" in words else words
    places = [index for index, word in enumerate(own) if word in COMMANDS]
    if not places:
        return [word for word in own if word in GENERAL] or words
    if words[0] in GENERAL or not words[0].startswith("-"):
        return words
    place = min(places, key=lambda index: words[index - 1].startswith("-"))
    return [words[place], *words[:place], *words[place + 1 :]]


def _complete(parser: argparse.ArgumentParser) -> list[str]:
    """For the shell, through `argcomplete` if that is installed. Ansible completes the options of a command."""
    with suppress(ImportError):
        argcomplete = importlib.import_module("argcomplete")
        *_, words, _ = argcomplete.split_line(os.environ["COMP_LINE"], int(os.environ["COMP_POINT"]))
        if (words := _command_first(words[int(os.environ["_ARGCOMPLETE"]) :])) and words[0] in COMMANDS:
            return words
        argcomplete.autocomplete(parser)
    sys.exit(1)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="hopstack",
        description="Check hopstack on your own playbooks, and see and use its routes to the hosts of an inventory.",
        epilog="`hopstack COMMAND --help` lists a command's options and exit statuses.",
    )
    parser.add_argument("--version", action="version", version=f"hopstack {version()}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    arguments = _complete(parser) if "_ARGCOMPLETE" in os.environ else _command_first(sys.argv[1:])
    name = parser.parse_args(arguments[:1]).command
    try:
        importlib.import_module("hopstack._compat")
    except Exception as error:
        parser.exit(2, f"hopstack {name}: {error}\n")
    status: int = importlib.import_module(f"hopstack._cli.{MODULES.get(name, name)}").Command(arguments).execute()
    return status
