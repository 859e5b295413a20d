"""OpenStack-Ansible's variables, and the guards that tell its containers from its hosts."""

import pytest
from fixtures.compare import UNFINISHED
from harness import CASES, NEWEST, OLDEST
from harness.scenes import (
    CONTROLLER,
    LANDS,
    ONE,
    TRANSFERS,
    TWO,
    blob,
    cases,
    changed,
    sshd,
    tasks,
    with_names,
)

ALWAYS_BOTH_MODES = True
ROWS = f"""
    by-table container_name=infra1-svc1 physical_host=nameless want=root@infra1-svc1
    by-addr container_name=infra2-svc1 physical_host=nameless physical_host_addr={TWO} want=root@infra2-svc1
    by-host container_name=infra2-svc1 physical_host=infra2 container_user=app want=app@infra2-svc1
    by-name container_name=infra2-svc1 physical_host={TWO} want=root@infra2-svc1
    jinja container_name="{{{{ 'infra1-svc' ~ 1 }}}}" physical_host="{{{{ groups.hosts[0] }}}}" want=root@infra1-svc1
    own-host container_name=other physical_host=own-host ansible_host={ONE} want=root@infra1
    same-names container_name=infra2 physical_host=infra2 ansible_host={ONE} want=root@infra1
    same-address container_name=other physical_host=infra1 ansible_host={ONE} want=root@infra1
    name-is-address container_name={TWO} physical_host=infra1 ansible_host={TWO} want=root@infra2
    no-host container_name=infra1-svc1 physical_host= ansible_host={ONE} want=root@infra1
    own-sshd container_name=infra1-svc1 physical_host=infra1 ansible_connection=ssh ansible_host={TWO} want=root@infra2
    via-host container_name=infra1-svc1 physical_host=infra1 mitogen_via=infra1 want=root@infra1-svc1
    via-other container_name=infra2-svc1 physical_host=infra2 mitogen_via=infra1 want=root@infra2-svc1
    gaps container_name=infra1-svc1 physical_host=guarded ansible_user=ops want=root@infra1-svc1
    aio1 ansible_host=10.214.0.1 container_name=aio1 physical_host=localhost want=root@aio1
    aio-user container_name=aio1 physical_host=deployer container_user=app want=app@aio1
    [cases:vars]
    physical_host_addrs={{"nameless": "{ONE}"}}
    [others]
    guarded ansible_host={ONE} ansible_become_method=doas ansible_become_password=ops-login
    deployer ansible_connection=local
"""


def test_variables_and_guards(lab, play, mode):
    routes = {call.host: call.route for call in play(LANDS, mode=mode, inventory=cases(lab, ROWS)).modules}
    assert routes["via-host"] == f"ssh root@{ONE} -> lxc root@infra1-svc1"
    assert routes["via-other"] == f"ssh root@{ONE} -> ssh root@{TWO} -> lxc root@infra2-svc1"
    assert routes["gaps"] == f"ssh ops@{ONE} -> community.general.doas to root -> lxc root@infra1-svc1"


@pytest.mark.parametrize(
    "case",
    [
        "stopped-container",
        "refused",
        "stopped-under-a-task",
        pytest.param("shell", marks=pytest.mark.needs_bash),
        "login-user",
    ],
)
def test_a_playbook_cannot_tell_it_from_osas_plugin(play, mode, case):
    """Each also passes under `tests/lab/play osa`."""
    result = play(CASES / f"osa/{case}.yml", mode=mode, fallbacks=[UNFINISHED, "async"], modules=False)
    assert any(call.fast for call in result.modules) or case == "refused"


@pytest.mark.parametrize("core", [OLDEST, NEWEST])
def test_a_template_sees_the_variables_of_osas_plugin(play, core):
    play(CASES / "osa/variables.yml", core=core)


def test_osas_transport_with_discovery_and_no_pipelining(lab, play):
    """The collection is not installed."""
    inventory = lab.inventory.read_text().replace("ansible_python_interpreter=/usr/bin/python3", "")
    text = """
        - {command: hostname, register: got, failed_when: got.stdout != inventory_hostname}
        - assert: {that: ansible_facts.discovered_interpreter_python is match('/usr/bin/python3')}
        - {command: hostname, delegate_to: infra2-svc1, register: got, failed_when: got.stdout != 'infra2-svc1'}
        - {command: id -un, become: true, become_user: app, register: got, failed_when: got.stdout != 'app'}
    """
    env = {"ANSIBLE_TRANSPORT": "openstack.osa.ssh", "ANSIBLE_PIPELINING": "false"}
    result = play(tasks("infra1:infra1-svc1", text), inventory=inventory, env=env)
    assert not [call for call in result.calls if call.kind == "put"]


def test_a_container_on_another_host_is_reached_by_that_hosts_address(lab, play, mode):
    inventory = lab.inventory.read_text().replace(f" physical_host_addr={TWO}", "")
    text = "- {command: hostname, delegate_to: infra2-svc3, register: got, failed_when: got.stdout != 'infra2-svc3'}"
    play(tasks("infra1-svc1", text), mode=mode, inventory=inventory)


def test_a_delegate_gets_the_login_that_it_would_as_a_target(lab, play):
    inventory = (
        lab.inventory.read_text()
        .replace("ansible_user=root\n", "")
        .replace("infra2 ", "infra2 ansible_user=deploy ", 1)
    )
    result = play(
        tasks("infra2-svc1", "- ping:\n- {ping: , delegate_to: infra2-svc1}"), "-u", "app", inventory=inventory
    )
    assert {call.route for call in result.modules} == {f"ssh deploy@{TWO} -> sudo to root -> lxc root@infra2-svc1"}


def test_a_containers_name_does_not_carry_over_to_bare_metal(lab, play, mode):
    """localhost is last: from 2.21 on, Ansible itself keeps its connection for a later item's bare address."""
    text = f"""
        - command: hostname
          delegate_to: "{{{{ item.0 }}}}"
          loop: [["{{{{ physical_host }}}}", infra1], [{TWO}, infra2], [localhost, {lab.on("localhost", "hostname")}]]
          register: got
          failed_when: got.stdout != item.1
    """
    playbook = tasks("infra1-svc1", text) + tasks(
        "infra1-svc1", text, vars="{container_name: '{{ inventory_hostname }}'}"
    )
    result = play(playbook, mode=mode)
    assert not [call.route for call in result.calls if "lxc" in call.route]


def test_a_host_and_its_container_share_a_connection_to_the_live_address(lab, play, tmp_path):
    inventory = lab.inventory.read_text().replace(f" physical_host_addr={ONE}", "")
    env = with_names(tmp_path, f"{CONTROLLER} infra1")
    with sshd(lab, "infra1") as logged:
        play(tasks("infra1:infra1-svc1", "- ping:"), "-e", "ansible_port=2222", inventory=inventory, env=env)
        assert logged("Accepted publickey") == 1


def test_a_container_gets_a_login_environment_and_none_of_its_hosts(lab, play):
    home, path = lab.on("infra1-svc1", "su - -c 'echo $HOME $PATH'").split()
    text = f"""
        - {{command: env, delegate_to: infra1, register: got, failed_when: "'MARKER=host' not in got.stdout_lines"}}
        - {{command: env, register: got}}
        - assert:
            that:
              - got.stdout is not search('MARKER|HOSTNAME|SSH_')
              - got.stdout_lines is superset(['HOME={home}', 'PATH={path}'])
    """
    with sshd(lab, "infra1", "SetEnv=MARKER=host HOSTNAME=infra1"):
        play(tasks("infra1-svc1", text), "-e", "ansible_port=2222")


def test_a_login_that_is_not_root_attaches_and_become_starts_from_the_container_user(lab, play, mode):
    text = f"""
        - {{command: id, register: got, failed_when: got.stdout != '{lab.on("infra1-svc1", "id app")}'}}
        - {{raw: id, become: true, ignore_errors: true, register: got}}
        - assert: {{that: "'Missing sudo password' in got.msg"}}
    """
    play(tasks("infra1-svc1", text), "-e", "ansible_user=deploy container_user=app", mode=mode)


def test_another_container_user_needs_no_place_in_the_logins_home(lab, play, mode):
    text = "- {copy: {content: text, dest: ~app/upload}, register: got, failed_when: got.owner != 'app'}"
    with changed(lab, "infra1-svc1", "", "rm -f /home/app/upload"):
        play(tasks("infra1-svc1", text), "-e", "container_user=app", mode=mode)


@pytest.mark.parametrize("enabled", [True, False])
def test_uploads_are_inside_the_container_and_belong_to_its_user(lab, play, enabled, tmp_path):
    text = """
        - {copy: {content: text, dest: ~app/upload}, register: got}
        - assert: {that: [got.dest == '/home/app/upload', got.owner == 'app', got.group == 'app']}
    """
    settings = f"container_user=app ansible_remote_tmp=~app/tmp want=app@infra1-svc1 hopstack_enabled={enabled}"
    with changed(lab, "infra1-svc1", "", "rm -rf /home/app/upload /home/app/tmp"):
        play(
            tasks("infra1-svc1", text) + LANDS.replace("cases", "infra1-svc1") + TRANSFERS.replace("~/", "~app/"),
            *blob(tmp_path),
            "-e",
            settings,
            env={"ANSIBLE_PIPELINING": "false"},
            fallbacks=[] if enabled else ["hopstack_enabled"],
        )
        assert lab.on("infra1-svc1", "stat -c %U /home/app/upload") == "app"
    assert "upload" not in lab.on("infra1", "ls /home/app")
