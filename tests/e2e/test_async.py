"""Async jobs: polled, forgotten, limited in time, and independent of the run that started them."""

import re

import pytest
from fixtures import FIXTURES, record, same_as_stock
from harness import wait_for
from harness.pool import EVERY_CORE


@pytest.fixture(autouse=True)
def unprivileged_jobs_directories(lab, player):
    """Under stock Ansible too, a job that has become an unprivileged user cannot remove the login's directory."""
    yield
    for name in ("infra1", "infra1-svc1"):
        lab.on(name, "rm -rf /var/tmp/ansible-tmp-*[0-9]")


@pytest.mark.parametrize("core", EVERY_CORE)
def test_every_form(player, core):
    ours = same_as_stock(player, FIXTURES / "async.yml", core=core, fallbacks="async job")
    assert (ours["Collected"]["stdout"], ours["Collected"]["stderr"]) == ("hi", "err")
    assert ours["Polled as another user"]["stdout"] == "app"
    assert re.search("Timeout exceeded|within the requested time", ours["Fails at its time limit"]["msg"])
    slow = [call.task for call in ours.run.modules if not call.fast]
    assert slow == ["Forgotten", "Polled as another user", "Fails in its job", "Fails at its time limit"]


def test_jobs_outlive_the_run(player, lab):
    start = """
        - hosts: infra1
          gather_facts: false
          tasks:
            - name: Waits
              shell: until rm /srv/release; do sleep 0.1; done 2>/dev/null; echo released
              async: 300
              poll: 0
            # Ansible may start the module before it has made the process group that it ends. So this joins the group.
            - name: Overruns
              shell: |
                import os
                os.setpgid(0, int(open(f"/proc/{os.getppid()}/stat").read().split()[3]))
                os.execlp("sleep", "sleep", "298")
              args: {executable: /usr/bin/python3}
              async: 1
              poll: 0
    """
    collect = """
        - hosts: infra1
          gather_facts: false
          tasks:
            - name: Collect
              async_status: {jid: "{{ jid }}"}
              register: job
              until: job is finished
              retries: 60
              delay: 1
    """
    jid = record(player, start, mode="transport", fallbacks="async job")["Waits"]["ansible_job_id"]
    wait_for(lambda: not lab.processes("hopstack-agent"), 60)
    lab.on("infra1", "touch /srv/release")
    assert record(player, collect, "-e", f"jid={jid}", mode="stock")["Collect"]["stdout"] == "released"
    wait_for(lambda: not lab.processes("sleep 298", "async_wrapper"), 120)
    lab.wait_until_clean(60)


@pytest.mark.parametrize("count", [2, pytest.param(20, marks=pytest.mark.slow)])
def test_many_jobs_in_a_container_as_another_user(player, count):
    playbook = """
        - hosts: infra1-svc1
          gather_facts: false
          become: true
          become_user: app
          tasks:
            - shell: echo {{ item }} $(id -un) $(hostname); echo err >&2
              loop: "{{ range(count | int) | list }}"
              async: 300
              poll: 0
              register: jobs
            - name: Collect
              async_status: {jid: "{{ item.ansible_job_id }}"}
              loop: "{{ jobs.results }}"
              register: job
              until: job is finished
              retries: 120
              delay: 1
    """
    ours = record(player, playbook, "-e", f"count={count}", fallbacks="async job")
    printed = [(job["stdout"], job["stderr"]) for job in ours["Collect"]["results"]]
    assert printed == [(f"{number} app infra1-svc1", "err") for number in range(count)]
    assert "ERROR" not in ours.run.output
