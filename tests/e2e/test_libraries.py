"""A module's third-party imports stay warm, while each task keeps a clean process and sees upgrades."""

import pytest
from fixtures import record

# A package of 60 modules that knows which process imported it. It has the name of one that is kept warm.
INSTALL = """
python3 -m venv --without-pip /srv/sdk && cd /srv/sdk/lib/*/site-packages && mkdir openstack && cd openstack
for n in $(seq 60); do touch part$n.py; echo "from . import part$n"; done >__init__.py
echo 'import os; IMPORTER = os.getpid(); CALLS = []; REGION = os.getenv("REGION")' >>__init__.py
echo 'VERSION = 1' >part1.py
"""
PLAYBOOK = """
    - hosts: infra1-svc1
      gather_facts: false
      vars: {ansible_python_interpreter: /srv/sdk/bin/python, part: /srv/sdk/lib/*/site-packages/openstack/part1.py}
      module_defaults:
        snippet:
          code: import openstack as sdk; sdk.CALLS.append(1)
          value: >-
            dict(warm=sdk.IMPORTER != os.getpid(), calls=len(sdk.CALLS), version=sdk.part1.VERSION, region=sdk.REGION)
      tasks:
        - {name: Installed, snippet: , loop: [1, 2, 3]}
        - {name: Another environment, snippet: , environment: {REGION: north}}
        - {name: Another module, flavoured: }
        - raw: cp -r /srv/sdk/lib/*/site-packages /srv/sdk/own-packages
        - raw: echo VERSION = 3 >/srv/sdk/own-packages/openstack/part1.py
        - name: From its own path
          snippet: {code: "sys.path.insert(0, '/srv/sdk/own-packages'); import openstack as sdk"}
          vars: {ansible_python_interpreter: /srv/sdk/bin/python3}
          loop: [1, 2, 3]
        - raw: echo VERSION = 22 | tee {{ part }}
        - {name: Upgraded, snippet: , loop: [1, 2]}
        - raw: echo 'import threading as t; t.Thread(target=t.Event().wait, daemon=True).start()' | tee -a {{ part }}
        - {name: Threaded, snippet: , loop: [1, 2, 3]}
        - raw: echo 'VERSION = 22; import random; own = random.Random()' | tee {{ part }}
        - {name: Seeded, snippet: , loop: [1, 2, 3]}
"""


@pytest.fixture
def sdk(lab):
    lab.on("infra1-svc1", INSTALL)
    yield
    lab.on("infra1-svc1", "rm -r /srv/sdk")


@pytest.mark.usefixtures("sdk")
@pytest.mark.parametrize("off", ["", "no_wrapper"])
def test_warm_clean_and_fresh(player, mode, off):
    ours = record(player, PLAYBOOK, mode=mode, env={"HOPSTACK_DISABLE": off})
    first = {"warm": False, "calls": 1, "version": 1, "region": None}
    assert ours.values("Installed") == [first, first | {"warm": True}, first | {"warm": True}]
    assert ours.values("From its own path") == [first | {"version": 3, "calls": 0}] * 3
    assert ours["Another environment"]["value"]["region"] == "north"
    assert [value["version"] for value in ours.values("Upgraded")] == [22, 22]
    assert ours.values("Upgraded")[1]["warm"]
    assert ours.values("Threaded") == ours.values("Seeded") == [first | {"version": 22}] * 3


@pytest.mark.usefixtures("sdk")
def test_it_can_be_turned_off(player):
    ours = record(
        player, PLAYBOOK.partition("        - {name: Another env")[0], env={"HOPSTACK_DISABLE": "warm_libraries"}
    )
    assert [value["warm"] for value in ours.values("Installed")] == [False, False, False]
