"""Each fault gives one message that names the hop, and the other hosts carry on."""

import json
import re

from harness.scenes import ONE, TWO, cases, changed, despite, named, tasks

ALWAYS_BOTH_MODES = True
CHAIN = "".join(f"link{number} hopstack_via=link{number + 1}\n" for number in range(16))


def test_faults_on_a_route(lab, start, mode):
    faults = {
        f"closed ansible_host={ONE} ansible_port=1": [f"closed (ssh root@{ONE} port 1)", "refused", "ansible_port"],
        "dead ansible_host=10.213.0.99 ansible_ssh_timeout=1": ["dead (ssh root@10.213.0.99)", "ansible_host of dead"],
        f"refused ansible_host={ONE} ansible_user=app": [
            f"refused (ssh app@{ONE})",
            "Permission denied",
            "ansible_user",
        ],
        f"behind ansible_host={TWO} hopstack_via=gate": [f"gate (ssh root@{ONE} port 2)", "ansible_host of gate"],
        f"beyond ansible_host={TWO} ansible_port=1 hopstack_via=infra1": [f"beyond (ssh root@{TWO} port 1)"],
        "stray container_name=c physical_host=infra1 physical_host_addr=nowhere.invalid": [
            "physical_host_addr of stray"
        ],
        "unknown hopstack_via=nowhere": ['hopstack_via of unknown names "nowhere"'],
        f"kindless ansible_connection={named(mode, 'setns')} mitogen_kind=jail": ['mitogen_kind of kindless is "jail"'],
        "long hopstack_via=link0": ["18 hops, and the limit is 16", "hopstack_via"],
        f"toolless ansible_connection={named(mode, 'podman')} hopstack_via=infra1": [
            "podman: not found",
            "hopstack_runtime_path",
        ],
        f"ported ansible_host={ONE} ansible_port=70000": ["ansible_port"],
        f"forced ansible_host={ONE} hopstack_ssh_transport=russh ansible_ssh_extra_args=-oRevokedHostKeys=/dev/null": [
            "RevokedHostKeys",
            "hopstack_ssh_transport",
        ],
    }
    rows = "\n".join([*faults, "[others]", f"gate ansible_host={ONE} ansible_port=2", CHAIN, "link16"])
    faulty = sorted(row.split()[0] for row in faults)
    playbook = tasks("cases:infra1-svc1:infra2", "- ping:\n- ping:")
    result = despite(start(playbook, mode=mode, inventory=cases(lab, rows)), faulty, 4)

    reports = re.findall(r"^fatal: \[(\S+)\]: UNREACHABLE! => (.*)", result.output, re.MULTILINE)
    assert sorted(host for host, _ in reports) == faulty, result.output
    messages = {host: json.loads(report)["msg"] for host, report in reports}
    for row, parts in faults.items():
        message = messages[row.split()[0]]
        assert all(part in message for part in parts), message
        assert "\n" not in message
    assert len(re.findall(r"^(infra2|infra1-svc1) +: ok=2", result.output, re.MULTILINE)) == 2


def test_a_container_that_cannot_be_entered_fails_the_task_and_is_named(lab, start, mode):
    faults = {
        "stopped container_name=infra2-svc2 physical_host=infra2": ["stopped (lxc root@infra2-svc2)", "is running"],
        "missing container_name=nothing physical_host=infra2": ["(lxc root@nothing)", "container_name of missing"],
        "dashed container_name=--help physical_host=infra2": ["(lxc root@--help)", "cannot enter"],
        'quoted container_name="a b;\'c" physical_host=infra2': ["(lxc root@a b;'c)", "cannot enter"],
        "userless container_name=infra1-svc1 physical_host=infra1 container_user=ghost": [
            "user ghost does not exist",
            "Check that container_user of userless names an account",
        ],
        "shellless container_name=infra1-svc1 physical_host=infra1 container_user=nobody": [
            "container_user of shellless"
        ],
    }
    faulty = sorted(row.split()[0] for row in faults)
    playbook = tasks("cases:infra1-svc1:infra2", "- ping:\n- ping:")
    with changed(lab, "infra2", "lxc-stop -k -n infra2-svc2", "lxc-start -n infra2-svc2"):
        result = despite(start(playbook, mode=mode, inventory=cases(lab, "\n".join(faults))), faulty, 2)

    assert sorted(re.findall(r"^fatal: \[(\S+)\]: FAILED!", result.output, re.MULTILINE)) == faulty, result.output
    for row, parts in faults.items():
        (message,) = re.findall(rf"^hopstack: ({row.split()[0]} .*)", result.output, re.MULTILINE)
        assert all(part in message for part in parts), message
    assert len(re.findall(r"^(infra2|infra1-svc1) +: ok=2", result.output, re.MULTILINE)) == 2


def test_a_refused_become_or_a_missing_python_keeps_its_result_and_names_the_variable_beside_it(lab, start, mode):
    rows = f"asked ansible_host={ONE} ansible_user=ops\nnobodys ansible_host={ONE} ansible_become_user=ghost"
    rows += f"\nsnakeless ansible_host={ONE} ansible_python_interpreter=/no/python"
    playbook = tasks("cases:infra2", "- {ping: , become: true}")
    result = start(playbook, mode=mode, inventory=cases(lab, rows)).finish(120)
    output = result.output
    assert result.rc == 2, output
    assert re.search(r'^fatal: \[asked\].*Missing sudo password"', output, re.MULTILINE), output
    assert re.search(r"^hopstack: asked: .* ansible_become_password", output, re.MULTILINE), output
    assert re.search(r"^hopstack: nobodys: .* ansible_become_user", output, re.MULTILINE), output
    assert re.search(r"^hopstack: snakeless: .* ansible_python_interpreter", output, re.MULTILINE), output
