"""The broker reads a module's arguments and settings from its script as a new interpreter would."""

import pytest
from fixtures import same_as_stock
from harness.pool import EVERY_CORE

pytestmark = pytest.mark.bears_on("warm_interpreter", "no_wrapper")


@pytest.mark.parametrize("core", EVERY_CORE)
@pytest.mark.parametrize("off", ["", "no_wrapper"])
def test_each_call_has_its_own_arguments_and_settings(player, core, off):
    playbook = r"""
        - hosts: infra1
          gather_facts: false
          tasks:
            - {name: Text, ping: {data: "{{ item }}"}, loop: [plain, "it's", "\"'\\\n", "é😀", "%s", "params='"]}
            - name: Limits
              command: sh -c "ulimit -n"
              loop: [500, 600, "{{ '700' }}"]
              vars: {ansible_python_module_rlimit_nofile: "{{ item }}"}
            - {name: Lower, command: sh -c "ulimit -n", vars: {ansible_python_module_rlimit_nofile: 500}}
            - {name: Higher, command: sh -c "ulimit -n", vars: {ansible_python_module_rlimit_nofile: 600}}
            - {name: Stored, ping: , vars: {ansible_module_compression: ZIP_STORED}}
            - {name: Fails to start, ping: , vars: {ansible_python_interpreter: /none}, ignore_errors: true}
    """
    ours = same_as_stock(player, playbook, "-f1", core=core, env={"HOPSTACK_DISABLE": off}, fallbacks="did not start")
    assert [ours[name]["stdout"] for name in ("Lower", "Higher")] == ["500", "600"]
    assert ours["Fails to start"]["rc"] == 127
