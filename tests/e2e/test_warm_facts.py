"""The facts package stays imported in a fork of the agent, which is as clean and as fresh as the agent."""

import pytest
from fixtures import record, same_as_stock
from harness.faults import changed
from harness.pool import EVERY_CORE
from harness.scenes import tasks

pytestmark = pytest.mark.bears_on("warm_facts")


def test_warm_clean_and_replaced(player, lab, mode):
    playbook = """
        - hosts: infra1-svc1
          gather_facts: false
          vars: {ansible_become: true, ansible_become_user: app}
          tasks:
            - {name: Twice, factual: , loop: [1, 2], register: twice}
            - {name: Other, snippet: {value: "[os.getppid(), 'ansible.module_utils.facts' in sys.modules]"}}
            - raw: pid={{ twice.results[0].value.agent }}; kill $pid; while test -e /proc/$pid; do sleep 0.01; done
            - {name: Killed, factual: }
            - {raw: usermod -aG adm app, vars: {ansible_become: false}}
            - {name: Stale, factual: }
    """
    with changed(lab, "infra1-svc1", "", "gpasswd -d app adm"):
        ours = record(player, playbook, mode=mode)
    first, second = ours.values("Twice")
    assert first == second and first["warm"] and first["clean"]
    [[stem, is_warm]], [killed], [stale] = map(ours.values, ("Other", "Killed", "Stale"))
    assert not is_warm and killed["warm"] and stale["warm"]
    assert len({stem, first["agent"], killed["agent"], stale["agent"]}) == 4
    assert 4 in stale["groups"] and 4 not in first["groups"]


@pytest.mark.parametrize("core", EVERY_CORE)
def test_facts_follow_the_machine(player, lab, core):
    playbook = """
        - hosts: infra1
          gather_facts: false
          module_defaults:
            setup:
              gather_subset: [min, hardware]
              filter: [ansible_hostname, ansible_distribution*, ansible_local, ansible_user_*, ansible_processor_*]
          tasks:
            - {name: Before, setup: }
            - raw: hostname renamed; echo 12.999 >/etc/debian_version
            - raw: mkdir -p /etc/ansible/facts.d; echo 1 >/etc/ansible/facts.d/new.fact
            - {name: After, setup: }
            - {name: Service, systemd_service: {name: dbus, state: started}, check_mode: true}
            - raw: hostname infra1; cp /root/debian_version /etc; rm -r /etc/ansible
    """
    with changed(lab, "infra1", "cp /etc/debian_version /root", "mv /root/debian_version /etc; hostname infra1"):
        ours = same_as_stock(player, playbook, core=core, ignore=["status"])
    facts = ours["After"]["ansible_facts"]
    assert (facts["ansible_hostname"], facts["ansible_local"]) == ("renamed", {"new": 1})


def test_it_can_be_turned_off(player):
    playbook = tasks("infra1", "- {name: Twice, factual: , loop: [1, 2]}")
    ours = record(player, playbook, env={"HOPSTACK_DISABLE": "warm_facts"})
    assert [value["warm"] for value in ours.values("Twice")] == [False, False]
