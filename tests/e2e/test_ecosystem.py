"""hopstack under the programs that surround Ansible: its documentation tools, ansible-runner and ARA."""

import json
import sqlite3
from contextlib import closing

import pytest
from ara.setup import callback_plugins
from harness import Result, read_calls
from harness.pool import EVERY_CORE
from hopstack._connection import settings

PLAYBOOK = """
- hosts: infra1:infra1-svc1
  gather_facts: false
  tasks:
    - {name: Where, ansible.builtin.command: hostname}
"""
ITS_VENV = pytest.mark.parametrize("core", ["2.19"])
HOSTS = {"infra1": "infra1", "infra1-svc1": "infra1-svc1"}


@pytest.mark.parametrize("core", EVERY_CORE)
def test_ansible_doc_shows_every_setting(programs, core):
    def documents(kind, *names):
        found = programs.output("ansible-doc", "--json", "-t", kind, *(f"hopstack.core.{n}" for n in names), core=core)
        return {name.rpartition(".")[2]: entry["doc"] for name, entry in json.loads(found).items()}

    own = {"ssh": settings.RUN, "local": {}, **settings.CONTAINERS}
    connections = documents("connection", *own)
    for name, options in own.items():
        assert connections[name]["options"].keys() >= {*settings.CONNECTION, *settings.ROUTE, *options}
    strategies = documents("strategy", "linear", "free", "host_pinned")
    assert ["hopstack.core.ssh" in str(document["description"]) for document in strategies.values()] == [True] * 3
    assert documents("callback", "profile")["profile"]["options"].keys() == {"slowest", "html", "trace"}


@pytest.mark.parametrize("core", EVERY_CORE)
def test_ansible_config_shows_every_setting(programs, core):
    programs.write("ansible.cfg", "[hopstack]\nidle_timeout = 77\n")
    text = programs.output("ansible-config", "dump", "-t", "connection", "hopstack.core.ssh", core=core)
    assert {line.partition("(")[0] for line in text.splitlines()} >= {*settings.CONNECTION, *settings.RUN}
    assert "ansible.cfg) = 77" in text


@pytest.mark.parametrize(
    "command",
    [
        "ansible-runner run job -p play.yml",
        "ansible-runner transmit job -p play.yml | ansible-runner worker | ansible-runner process job",
    ],
    ids=["run", "streamed"],
)
@ITS_VENV
def test_ansible_runner(programs, lab, tmp_path, command, core):
    programs.write("job/project/play.yml", PLAYBOOK)
    programs.write("job/project/ansible.cfg", "[defaults]\nstrategy = hopstack.core.linear\n")
    programs.write("job/inventory/hosts", lab.inventory.read_text())
    env = {"ANSIBLE_STRATEGY": None, "ANSIBLE_INVENTORY": None, "HOPSTACK_CALL_LOG": tmp_path / "calls.jsonl"}
    output = programs.output("bash", "-o", "pipefail", "-c", command, env=env, core=core)
    assert len(Result("hopstack", 0, output, read_calls(tmp_path / "calls.jsonl")).check().modules) == 2
    events = [json.loads(path.read_text()) for path in tmp_path.glob("job/artifacts/**/job_events/*.json")]
    results = [event["event_data"] for event in events if event["event"] == "runner_on_ok"]
    assert {result["host"]: result["res"]["stdout"] for result in results} == HOSTS


@ITS_VENV
def test_ara_records_the_run(play, tmp_path, core):
    env = {
        "ANSIBLE_CALLBACK_PLUGINS": callback_plugins,
        "ARA_API_CLIENT": "offline",
        "ARA_BASE_DIR": tmp_path,
        "ARA_TIME_ZONE": "UTC",
    }
    assert len(play(PLAYBOOK, env=env, core=core).modules) == 2
    with closing(sqlite3.connect(tmp_path / "ansible.sqlite")) as database:
        results = database.execute("select name, status from results join hosts on hosts.id = host_id").fetchall()
        assert dict(results) == dict.fromkeys(HOSTS, "ok")
        assert database.execute("select status from playbooks").fetchall() == [("completed",)]
