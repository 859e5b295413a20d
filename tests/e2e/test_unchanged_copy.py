"""A `copy` that would change nothing gives stock Ansible's result without the `file` module, and no other does."""

import json
from collections import Counter

import pytest
from fixtures import record, same_as_stock
from harness import CORES
from harness.faults import changed

pytestmark = pytest.mark.bears_on("unchanged_copy")

ITS_CORES = pytest.mark.parametrize("core", [core for core in CORES if core >= "2.17"])
FILES = """
    rm -rf /srv/same; mkdir /srv/same; cd /srv/same
    for name in a b c d e f g h i j k l; do echo "$TEXT" >$name; done
    chmod 644 *; chown app:deploy b; chmod 4750 b; chown 4711:4711 c; ln d hard; chown app k l
    su app -c 'mkdir -p ~/.ansible/tmp'
"""
SOURCE = "/etc/debian_version"


def copies(name, *cases, arguments=(), **keywords):
    """Each case is a file's name, and then its owner, group and mode. The result is also shown in its own order."""
    for file, *values in cases:
        attributes = dict(zip(("owner", "group", "mode"), [*values, None, None, None], strict=False))
        copy = {"src": SOURCE, "dest": f"/srv/same/{file}", **attributes, **dict(arguments)}
        yield {"name": name, "copy": copy, "register": "last", **keywords}
        if not name.startswith("Fails"):
            yield {"name": "Result", "debug": {"msg": "JSON: {{ last | to_json }}"}}


def play(*tasks):
    first = {"shell": FILES, "environment": {"TEXT": f"{{{{ lookup('file', '{SOURCE}') }}}}"}}
    return json.dumps([{"hosts": "infra1", "gather_facts": False, "tasks": [first, *tasks]}], indent=1)


def calls_of_file(ours):
    """Each task has one other call, its `stat`."""
    calls = Counter(call.task for call in ours.run.modules)
    calls.subtract(row["task"] for row in ours.rows)
    return calls


def changes(ours, task):
    return [row["result"]["changed"] for row in ours.rows if row["task"] == task]


@pytest.fixture
def directory(lab):
    with changed(lab, "infra1", "", "rm -r /srv/same"):
        yield


@ITS_CORES
def test_file_is_spared_only_where_it_would_change_nothing(player, directory, core):
    same = ["a", "root", "root", "0644"], ["b", "app", "deploy", "4750"], ["e"], ["e", "0", "0", 0o644]
    # The error lists a set, whose order follows the seed.
    nonsense = {"ANSIBLE_UNSAFE_WRITES": "maybe", "PYTHONHASHSEED": "1"}
    playbook = play(
        *copies("Spared", *same, ["a", None, None, "preserve"]),
        *copies("Checked", *same, check_mode=True),
        *copies("With a diff", *same, diff=True),
        *copies("Forced", *same, arguments={"force": "yes"}),
        *copies("As its owner", *[["k", "app"]] * 3, become=True, become_user="app"),
        *copies("Fails as its owner", ["k", "root"], become=True, become_user="app", ignore_errors=True),
        *copies("Left", ["c"], ["d"], ["a", 0], ["a", None, None, "u=rw,go=r"], ["a", None, None, "0o644"]),
        *copies("With a context", ["a"], ["a"], arguments={"seuser": "system_u"}),
        *copies("Unsafe", ["a"], environment={"ANSIBLE_UNSAFE_WRITES": "1"}),
        *copies("Fails to validate", ["a"], environment=nonsense, ignore_errors=True),
        *copies("Changes", ["f", "app"], ["g", "root", "app"], ["h", None, None, "0600"], ["i", None, None, 644]),
        *copies("Would change", ["j", "app"], ["j", None, None, "0600"], ["k", "0"], check_mode=True),
        *copies("Fails", ["a", "no-one"], ["a", ""], ["a", None, None, "0999"], ignore_errors=True),
    )
    ours = same_as_stock(player, playbook, core=core, ignore=["exception"], env={"ANSIBLE_INJECT_INVOCATION": 1})
    calls = calls_of_file(ours)
    # The first call of each kind shows the form of the result.
    assert [calls[task] for task in ("Spared", "Checked", "With a diff", "Forced")] == [1, 1, 1, 1]
    assert calls["As its owner"] == 0 and calls["Fails as its owner"] == 1
    assert [calls[task] for task in ("Left", "With a context", "Changes", "Would change", "Fails")] == [5, 2, 4, 3, 3]
    assert changes(ours, "Changes") + changes(ours, "Would change") == [True] * 7


@ITS_CORES
def test_the_names_are_those_that_the_module_would_find(player, directory, core):
    playbook = play(
        {"shell": "groupadd -g 4711 before; useradd -M -u 4711 -g 4711 before"},
        *copies("Named", ["a"], ["c", "before"], ["l", "app"]),
        {"shell": "sed -i s/^before:/after:/ /etc/passwd /etc/shadow"},
        *copies("Renamed", ["c"]),
        {"shell": "userdel after; groupdel before; sed -i '1i app:x:4712:4712::/:/bin/sh' /etc/passwd"},
        *copies("Shadowed", ["l", "app"]),
        {"shell": "sed -i 1d /etc/passwd; sed -i.old 's/^passwd:/& systemd/' /etc/nsswitch.conf"},
        *copies("From a server", ["a"]),
        {"shell": "mv /etc/nsswitch.conf.old /etc/nsswitch.conf"},
    )
    ours = same_as_stock(player, playbook, core=core)
    assert ours["Renamed"]["owner"] == "after" and ours["Shadowed"]["changed"]
    assert [calls_of_file(ours)[task] for task in ("Named", "Renamed", "Shadowed", "From a server")] == [1, 0, 1, 1]


@ITS_CORES
def test_a_worker_takes_the_form_that_another_has_seen(player, directory, core):
    playbook = play(*copies("Same", ["a"], ["e"], ["f"]))
    ours = same_as_stock(player, playbook, modes=["transport"], core=core)
    assert calls_of_file(ours)["Same"] == 1


def test_file_always_runs_with_the_caches_off(player, directory):
    ours = record(player, play(*copies("Same", ["a"], ["a"], ["a"])), env={"HOPSTACK_CACHES": "false"})
    assert calls_of_file(ours)["Same"] == 3
