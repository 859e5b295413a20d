"""openstack.cloud modules under a venv's interpreter, against a real Ironic."""

import json
import statistics

import pytest
from fixtures import same_as_stock
from harness import ROOT, wait_for
from harness.ironic import running

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def ironic(lab):
    with running(lab) as ironic:
        yield ironic


def test_the_sdk_stays_warm(player, ironic):
    playbook = """
        - hosts: localhost
          gather_facts: false
          module_defaults: {group/openstack.cloud.openstack: "{{ ironic_login }}"}
          tasks:
            - name: Node
              openstack.cloud.baremetal_node_info: {name: "{{ item }}"}
              loop: [seen, none, seen, seen, seen]
    """
    ironic.enroll("seen", manage=False)
    ours = same_as_stock(player, playbook, "-e", json.dumps(ironic.variables))
    assert [len(item["nodes"]) for item in ours["Node"]["results"]] == [1, 0, 1, 1, 1]
    cold, *warm = (call.remote_seconds for call in ours.run.modules)
    assert statistics.median(warm) < cold / 2


def test_the_example(start, ironic):
    ironic.enroll("unmanaged", manage=False)
    for node in ("locked", "first", "second"):
        ironic.enroll(node)
    ironic.reserve("locked", "a-conductor")
    variables = ironic.variables | {"nodes": ["locked", "first", "unmanaged", "second"], "provide_seconds": 200}
    run = start(ROOT / "examples/provide-nodes.yml", "-e", json.dumps(variables))
    wait_for(lambda: "RETRYING" in run.output or run.poll() is not None, 200)
    assert ironic.state("locked") == "manageable"
    ironic.reserve("locked", None)
    output = run.finish(400).check(expect=2, fallbacks="async job").output
    report = json.JSONDecoder().raw_decode(output.partition("TASK [Report]")[2].partition("=> ")[2] or "0")[0]
    assert report == {"msg": {"passed": ["locked", "first", "second"], "failed": ["unmanaged"]}}, output
    assert [ironic.state(node) for node in variables["nodes"]] == ["available", "available", "enroll", "available"]
