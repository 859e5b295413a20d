"""`hopstack route` and `hopstack doctor`, and what all the commands share."""

import json
import os

import pytest
import tomllib
from harness import CORES, NEWEST, OLDEST, ROOT, venv, wait_for

ODD_HOSTS = """
[odd]
hidden ansible_host=10.213.0.12 mitogen_via=infra1
left mitogen_via=right
right mitogen_via=left
windows ansible_connection=winrm
closed ansible_host=10.213.0.11 ansible_port=9
behind-closed ansible_host=10.213.0.12 mitogen_via=closed
gone ansible_host=10.214.1.99 container_name=gone physical_host=infra1
userless container_name=infra1-svc1 physical_host=infra1 container_user=ghost
misspelt ansible_connection=shh
methodless ansible_host=10.213.0.11 ansible_become=true ansible_become_method=nosuch
disabled ansible_host=10.213.0.11 hopstack_enabled=false
snakeless ansible_host=10.213.0.11 ansible_python_interpreter=/no/python
passwordless ansible_host=10.213.0.11 ansible_user=ops ansible_become=true
"""


@pytest.fixture
def programs(lab, programs):
    programs.write("odd.ini", lab.inventory.read_text() + ODD_HOSTS)
    return programs


def test_version(programs):
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["version"]
    assert programs.output("hopstack", "--version") == f"hopstack {version}\n"
    assert programs.output("hopstack", "-e", "@site.yml", "--version") == f"hopstack {version}\n"
    assert programs.output("python", "-m", "hopstack", "--version") == f"hopstack {version}\n"


def test_help_gives_the_exit_statuses(programs):
    text = programs.output("hopstack", "doctor", "--help")
    assert "--vault-password-file" in text
    assert "Exit status" in text


def test_route_names_the_variables(programs):
    _, login, attach = programs.output("hopstack", "route", "infra1-svc1").splitlines()
    assert "ssh root@10.213.0.11" in login
    assert "physical_host_addr of infra1-svc1" in login
    assert "container_name of infra1-svc1" in attach


@pytest.mark.parametrize("core", [OLDEST, NEWEST])
def test_route_reads_vaulted_extra_variables_and_keeps_stdout_for_json(programs, core):
    programs.write("password", "sesame")
    programs.write("secrets.yml", "ansible_user: ops\nansible_password: ops-login\nansible_port: '{{ 20 + 2 }}'\n")
    programs.run("ansible-vault", "encrypt", "--vault-password-file=password", "secrets.yml", core=core)
    options = ["-i", "odd.ini", "-e", "@secrets.yml", "--vault-password-file=password", "-vvv", "--json"]
    done = programs.run("hopstack", "route", "hidden", *options, core=core)
    hops = [(hop["host"], hop["address"], hop["port"], hop["user"]) for hop in json.loads(done.stdout)["hops"]]
    assert hops == [("infra1", "10.213.0.11", 22, "ops"), ("hidden", "10.213.0.12", 22, "ops")]
    assert b"ops-login" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("route left", 1, "left -> right -> left"),
        ("route infra1-scv1", 2, "Did you mean infra1-svc1?"),
        ("route hosts", 2, "matches 2 hosts"),
        ("route windows", 3, "winrm"),
        ("doctor infra1 --limit infra2", 2, "the limit infra2"),
        ("shell infra1 hostname", 255, "[-- COMMAND"),
    ],
)
def test_exit_status(programs, words, status, message):
    done = programs.run("hopstack", *words.split(), "-i", "odd.ini", expect=status)
    assert message in (done.stdout + done.stderr).decode()


@pytest.mark.parametrize("core", CORES)
def test_doctor_draws_a_shared_hop_once(programs, lab, core):
    text = programs.output("hopstack", "doctor", "infra1:infra1-svc1", core=core)
    host, container = (line for line in text.splitlines() if "─" in line)
    assert host.startswith("└─ infra1 (ssh root@10.213.0.11)  russh, /usr/bin/python3 3.")
    assert container.startswith("   └─ infra1-svc1 (lxc root@infra1-svc1)")
    assert all("round trip" in line and line.endswith("[fast path]") for line in (host, container))
    wait_for(lambda: not lab.processes("hopstack-broker", "hopstack-agent"))


def test_doctor_gives_each_problem_its_fix(programs):
    found = json.loads(programs.output("hopstack", "doctor", "odd", "-i", "odd.ini", "--json", expect=1))
    hosts = {host["name"]: host for host in found["hosts"]}
    fixes = {name: problem["fix"] for problem in found["problems"] for name in problem["hosts"]}
    expected = {
        "hidden": ("fast", ""),
        "windows": ("left alone", ""),
        "left": ("unreachable", "variable"),
        "closed": ("unreachable", "closed is up"),
        "behind-closed": ("unreachable", "that closed is up"),
        "gone": ("unreachable", "container_name of gone"),
        "userless": ("unreachable", "container_user of userless"),
        "misspelt": ("unreachable", "ansible_connection"),
        "methodless": ("unreachable", "ansible_become_method"),
        "disabled": ("slow", "hopstack_enabled"),
        "snakeless": ("failed", "ansible_python_interpreter"),
        "passwordless": ("failed", "-K"),
    }
    for name, (status, fix) in expected.items():
        assert (hosts[name]["status"], name in fixes) == (status, bool(fix)), hosts[name]
        assert fix in fixes.get(name, ""), hosts[name]
    assert [hop["reached"] for hop in hosts["behind-closed"]["hops"]] == [False, None]
    assert any("forks" in problem["message"] for problem in found["problems"])


def test_doctor_accepts_a_bastion_that_only_forwards(programs, lab):
    lab.on("infra1", "useradd -m -p '*' -s /usr/sbin/nologin jump && cp -r /root/.ssh ~jump && chown -R jump ~jump")
    try:
        rows = (
            "[odd]\ngate ansible_host=10.213.0.11 ansible_user=jump\ninner ansible_host=10.213.0.12 hopstack_via=gate"
        )
        inventory = programs.write("gate.ini", lab.inventory.read_text() + rows)
        text = programs.output("hopstack", "doctor", "inner", "-i", inventory)
    finally:
        lab.on("infra1", "userdel -rf jump")
    assert "gate (ssh jump@10.213.0.11)  forwards only" in text
    assert "Hosts: 1 fast. Errors: 0. Warnings: 0." in text


@pytest.mark.parametrize(
    ("env", "status", "message"),
    [
        ({"ANSIBLE_STRATEGY": None}, 1, "Set strategy = hopstack.core.linear"),
        ({"ANSIBLE_STRATEGY": "mitogen_linear"}, 1, "Export ANSIBLE_STRATEGY=hopstack.core.linear"),
        ({"ANSIBLE_STRATEGY": None, "ANSIBLE_TRANSPORT": "hopstack.core.ssh"}, 0, "to hopstack.core.local"),
        ({"ANSIBLE_COLLECTIONS_SCAN_SYS_PATH": "false"}, 1, "does not find the collection"),
        ({"ANSIBLE_COLLECTIONS_PATH": "old"}, 1, "old/ansible_collections/hopstack/core hides"),
    ],
)
def test_doctor_checks_the_settings(programs, env, status, message):
    programs.write("old/ansible_collections/hopstack/core/README.md", "")
    assert message in programs.output("hopstack", "doctor", "localhost", env=env, expect=status)


def test_options_may_stand_before_the_command(programs):
    """As OpenStack-Ansible's wrapper puts them. `shell` is an option's value here."""
    output = programs.output("hopstack", "-e", "ansible_port=2200", "-u", "shell", "route", "infra1", "--json")
    assert json.loads(output)["hops"][0]["port"] == 2200
    assert "infra1" in programs.output("hopstack", "-l", "infra1", "doctor")
    words = ["-v", "shell", "infra1-svc1", "--", "echo", "doctor"]
    assert programs.output("hopstack", *words) == "doctor\n"


@pytest.mark.parametrize(
    ("words", "status"),
    [("-i cmdb.sh", 1), ("infra1 -i odd.ini -i cmdb.sh", 1), ("infra1 -i cmdb.sh", 2), ("infra1 -i sources", 1)],
)
@pytest.mark.parametrize("core", [OLDEST, NEWEST])
def test_doctor_names_an_inventory_source_that_fails(programs, lab, words, status, core):
    for name in ("cmdb.sh", "sources/cmdb.sh"):
        programs.write(name, '#!/bin/sh\necho "the database is locked" >&2\nexit 1\n').chmod(0o755)
    programs.write("sources/hosts", lab.inventory.read_text())
    done = programs.run("hopstack", "doctor", *words.split(), expect=status, core=core)
    assert (done.stdout + done.stderr).decode().count("cmdb.sh cannot be read") == 1


def test_doctor_tells_one_cause_once(programs, lab):
    planned = programs.write("planned.ini", lab.inventory.read_text().replace("-svc", "-new"))
    env = {"ANSIBLE_FORKS": 10}
    done = programs.run("hopstack", "doctor", "-i", planned, expect=1, env=env)
    text = (done.stdout + done.stderr).decode()
    assert text.count("cannot enter the container") == text.count("container_name of HOST") == 1, text
    assert f"hosts: {', '.join(f'infra{host}-new{guest}' for host in (1, 2) for guest in (1, 2, 3))}\n" in text

    closed = ["infra1*", "-e", "ansible_port=9", "--json"]
    (problem,) = json.loads(programs.output("hopstack", "doctor", *closed, expect=1, env=env))["problems"]
    assert sorted(problem["hosts"]) == ["infra1", "infra1-svc1", "infra1-svc2", "infra1-svc3"]


@pytest.mark.parametrize("has_hopstack", [False, True])
@pytest.mark.parametrize("core", [OLDEST, NEWEST])
def test_doctor_tries_the_ansible_playbook_on_the_path(programs, tmp_path, core, has_hopstack):
    """Another Python's, which has ansible-core from a venv and perhaps nothing else of it."""
    (packages,) = venv(core).glob("lib/*/site-packages")
    (tmp_path / "lib").mkdir()
    for package in packages.iterdir():
        if has_hopstack or not package.name.startswith(("hopstack", "ansible_collections")):
            (tmp_path / "lib" / package.name).symlink_to(package)
    start = f"import site; site.addsitedir('{tmp_path}/lib'); from ansible.cli.playbook import main; main()"
    programs.write("bin/ansible-playbook", f"#!{(venv(core) / 'bin/python').resolve()}\n{start}\n").chmod(0o755)
    env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    text = programs.output(venv(core) / "bin/hopstack", "doctor", "localhost", env=env, expect=int(not has_hopstack))
    assert (f"error: {tmp_path}/bin/ansible-playbook cannot load hopstack" in text) != has_hopstack


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [("ANSIBLE_COLLECTIONS_SCAN_SYS_PATH=false {}", 1, "cannot load hopstack"), ("{} -e @lost.yml", 0, "not be tried")],
)
def test_doctor_tries_a_wrapper_around_its_own_ansible_playbook(programs, tmp_path, words, status, message):
    command = words.format(venv("2.19") / "bin/ansible-playbook")
    wrapper = f'#!/bin/sh\n[ "$1" = --version ] || exec env {command} "$@"\n'
    programs.write("bin/ansible-playbook", wrapper).chmod(0o755)
    env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    assert message in programs.output(venv("2.19") / "bin/hopstack", "doctor", "localhost", env=env, expect=status)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("hopstack do", "doctor"),
        ("hopstack doctor --js", "--json"),
        ("hopstack -i hosts shell web --become-u", "--become-user"),
        ("hopstack compare site.yml --app", "--apply"),
    ],
)
@pytest.mark.parametrize("core", ["2.19"])
def test_bash_completes_commands_and_options(programs, line, expected, core):
    script = """
        eval "$(register-python-argcomplete hopstack)"
        COMP_LINE=$1 COMP_POINT=${#1} _python_argcomplete hopstack
        echo ${COMPREPLY[@]}
        """
    assert programs.output("bash", "-c", script, "bash", line, core=core).split() == [expected]
