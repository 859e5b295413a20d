"""Generated playbooks give each host the same events under the builtin strategy and under hopstack."""

import json
import re
from collections import defaultdict

import pytest
from harness import CORES, NEWEST, OLDEST
from harness.generated import HOSTS, LOCAL, Generator

pytestmark = pytest.mark.bears_on


def cases():
    yield pytest.param(1, "memory", "2.19", "linear", marks=pytest.mark.slow)
    yield 2, "jsonfile", "2.19", "linear"
    yield 11, "jsonfile", NEWEST, "free"
    for number, core in enumerate(CORES):
        yield pytest.param(3 + number, "jsonfile", core, "linear", marks=[pytest.mark.extra_core] * (core != OLDEST))
        yield pytest.param(7 + number, "memory", core, "linear", marks=pytest.mark.slow)
        yield pytest.param(12 + number, "jsonfile", core, ("free", "host_pinned")[number % 2], marks=pytest.mark.slow)


def stored(path):
    """From 2.19 on, a fact cache's file holds its JSON as text."""
    facts = json.loads(path.read_text())
    return json.loads(facts["__payload__"]) if "__payload__" in facts else facts


@pytest.mark.parametrize(("seed", "cache", "core", "strategy"), list(cases()))
def test_same_events(play, tmp_path, seed, cache, core, strategy):
    compare(play, tmp_path, seed, cache, core, strategy, LOCAL)


@pytest.mark.parametrize(("seed", "core"), [(16, NEWEST), pytest.param(17, "2.19", marks=pytest.mark.slow)])
def test_same_events_over_ssh(lab, play, tmp_path, seed, core):
    connection = f"""
        ansible_host="10.213.0.{{{{ 11 + number | int % 2 }}}}"
        ansible_user="{{{{ 'root' if number | int < 3 else 'deploy' }}}}"
        ansible_ssh_private_key_file={lab.key}
        ansible_python_interpreter=/usr/bin/python3
    """
    compare(play, tmp_path, seed, "jsonfile", core, "linear", connection)


@pytest.mark.parametrize(("seed", "core"), [(18, "2.19"), pytest.param(19, NEWEST, marks=pytest.mark.slow)])
def test_same_events_in_transport_mode(play, tmp_path, seed, core):
    compare(play, tmp_path, seed, "jsonfile", core, "linear", LOCAL, "transport")


def compare(play, tmp_path, seed, cache, core, strategy, connection, ours="hopstack"):
    playbook = Generator(seed, tmp_path, in_step=strategy == "linear").write(12, connection)
    seen = {}
    for mode in ("stock", ours):
        collection = "hopstack.core" if mode == "hopstack" else "ansible.builtin"
        inventory = tmp_path / "inventory/hosts.ini"
        if mode == "transport":
            inventory.write_text(inventory.read_text().replace("=local", "=hopstack.core.local"))
        facts, log = tmp_path / f"{mode}-facts", tmp_path / f"{mode}-events"
        env = {
            "EVENTS": log,
            "ANSIBLE_STRATEGY": f"{collection}.{strategy}",
            "ANSIBLE_CACHE_PLUGIN": cache,
            "ANSIBLE_CACHE_PLUGIN_CONNECTION": facts,
            "ANSIBLE_GATHERING": "smart",
        }
        options = {"mode": mode, "inventory": inventory, "env": env, "core": core}
        result = play(playbook, "-vvv", f"-e@{tmp_path}/extra.yml", expect=None, timeout=600, **options)
        events = defaultdict(list)
        for host, *event in map(json.loads, log.read_text().splitlines()):
            events[host].append(event)
        seen[mode] = result.rc, dict(events), {path.name: stored(path) for path in facts.glob("*")}

    assert seen[ours] == seen["stock"]
    assert all(len(seen["stock"][1][host]) > 40 for host in HOSTS[:3])
    if ours == "transport":
        return
    assert "hopstack forks for this task" not in result.output
    jobs, forks = map(int, re.search(r"hopstack pool: (\d+) jobs, (\d+) forks", result.output).groups())
    assert forks < jobs / 4
