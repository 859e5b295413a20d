"""The places where people run Ansible, set up as docs/openstack-ansible.md and docs/running.md say."""

import json
import os
import re
from functools import partial

import pytest
import yaml
from harness import ROOT, Lab, Result, awx, read_calls, tools, venv
from harness.debs import DEBS
from harness.programs import Programs
from harness.runtimes import DATA, HOST
from harness.scenes import ONE, changed, script, tasks

HOSTS = ["infra2", "infra2-svc1"]
PLAYBOOK = tasks(
    ":".join(HOSTS),
    "- {name: Where, command: hostname, register: got, changed_when: false, "
    "failed_when: got.stdout != inventory_hostname}",
)
# It acts like OpenStack-Ansible's: it runs the command that it was called as, with the site's variables in front.
WRAPPER = """
    PATH={runtime}/bin:$PATH
    called=${{0##*/}}
    case $called:$PWD in
    openstack-ansible:* | *:{site}/checkout*)
        export ANSIBLE_INVENTORY={inventory}
        . {site}/deploy/user.rc
        options=$(printf -- '-e @%s ' {site}/deploy/user_*.yml)
        echo "The site's variables: $options"
    esac
    [ $called != openstack-ansible ] || called=ansible-playbook
    exec $called $options "$@"
"""
AS_THE_SITE_SAYS = tasks(
    "infra1",
    "- {shell: echo $SUDO_USER, become: true, check_mode: false, register: got, failed_when: got.stdout != 'ops'}",
)


def fast_modules(log, output=""):
    """The module calls in a log. There must be some, and all on the fast path."""
    return Result("hopstack", 0, output, read_calls(log)).check().modules


def from_the_manual(page, language, word):
    """The page's one block of code in that language that holds the word."""
    blocks = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)
    [block] = [block for block in blocks if word in block]
    return block


def openstack_ansible(programs, runtime):
    """A deployment host. Returns a function that runs one of its commands, and gives the output."""
    site = programs.dir
    programs.write("deploy/user.rc", from_the_manual("openstack-ansible.md", "sh", "ANSIBLE_STRATEGY"))
    programs.write("deploy/user_variables.yml", "ansible_user: ops\n")
    programs.write("deploy/user_secrets.yml", "ansible_become_password: ops-login\n")
    programs.write("checkout/play.yml", AS_THE_SITE_SAYS)
    (site / "bin").mkdir()
    script(site / "bin/openstack-ansible", WRAPPER.format(runtime=runtime, site=site, inventory=programs.lab.inventory))
    (site / "bin/hopstack").symlink_to("openstack-ansible")
    env = {
        "PATH": f"{site}/bin:/usr/sbin:/usr/bin",
        "ANSIBLE_INVENTORY": None,
        "ANSIBLE_STRATEGY": None,
        "HOPSTACK_CALL_LOG": site / "calls.jsonl",
    }
    return lambda *argv, where="checkout", **options: programs.output("env", "-C", where, *argv, env=env, **options)


def test_commands_get_the_sites_variables_through_openstack_ansibles_wrapper(programs, tmp_path):
    run = openstack_ansible(programs, venv("2.19"))

    def after_the_wrappers_line(*argv):
        return run("hopstack", *argv).partition("\n")[2]

    assert json.loads(after_the_wrappers_line("route", "infra1", "--json"))["hops"][0]["user"] == "ops"
    assert after_the_wrappers_line("shell", "infra1", "-b", "--", "printenv", "SUDO_USER") == "ops\n"
    report = json.loads(after_the_wrappers_line("doctor", "infra1", "-b", "--json"))
    assert [host["status"] for host in report["hosts"]] == ["fast"]
    report = json.loads(after_the_wrappers_line("compare", "play.yml", "--json"))
    assert (report["verdict"], report["fast_path_share"]) == ("same", 1)

    elsewhere = run("hopstack", "route", "infra1", "--json", "-i", programs.lab.inventory, where=tmp_path)
    assert json.loads(elsewhere)["hops"][0]["user"] == "root"


@pytest.mark.slow
def test_a_venv_that_is_rebuilt_from_the_sites_requirements_keeps_its_ansible_core(programs, tmp_path):
    """bootstrap-ansible.sh reads them before it names its ansible-core, so pip first installs the newest."""
    runtime = tmp_path / "runtime"
    run = openstack_ansible(programs, runtime)
    requirements = programs.write("deploy/user-ansible-venv-requirements.txt", f"{tools.wheel()}\n")
    tools.new_venv(runtime)
    tools.install(runtime, "--requirement", requirements, "--upgrade", "wheel")
    tools.install(runtime, "--requirement", requirements, "ansible-core==2.17.5")

    assert len(fast_modules(tmp_path / "calls.jsonl", run("openstack-ansible", "play.yml"))) == 1
    report = json.loads(run("hopstack", "doctor", "infra1", "--json").partition("\n")[2])
    assert report["ansible_core"] == "2.17.5"


def in_its_venv(programs, program):
    """Runs the program with hopstack turned off, but for what a test adds."""
    env = {"ANSIBLE_STRATEGY": None, "ANSIBLE_INVENTORY": None, "HOPSTACK_CALL_LOG": programs.dir / "calls.jsonl"}
    return partial(programs.output, core=tools.venv_of(program), env=env, timeout=600)


@pytest.mark.slow
def test_kolla_ansible(programs, lab, tmp_path):
    run = in_its_venv(programs, "kolla-ansible")
    share = tools.venv_of("kolla-ansible") / "share/kolla-ansible"
    groups = (share / "ansible/inventory/all-in-one").read_text()
    row = f"infra1 ansible_host={ONE} ansible_ssh_private_key_file={lab.key}"
    programs.write("inventory", re.sub(r"(?m)^localhost .*", row, groups))
    site = {"network_interface": "eth0", "kolla_internal_vip_address": ONE, "enable_haproxy": False}
    programs.write("kolla/globals.yml", yaml.safe_dump(site | {"enable_proxysql": False}))
    programs.write("kolla/passwords.yml", (share / "etc_examples/kolla/passwords.yml").read_text())
    setting = from_the_manual("running.md", "sh", "ANSIBLE_STRATEGY")
    arguments = "-i inventory -e @kolla/globals.yml -e @kolla/passwords.yml"

    with changed(lab, "infra1", ":", "rm -rf /etc/kolla"):
        output = run("sh", "-c", f"{setting}kolla-ansible genconfig -i inventory --configdir kolla --tags memcached")
        assert f"-l {ONE} " in json.loads(lab.on("infra1", "cat /etc/kolla/memcached/config.json"))["command"]
    assert any("config.json" in call.task for call in fast_modules(tmp_path / "calls.jsonl", output))
    assert "Errors: 0" in run("sh", "-c", f"{setting}hopstack doctor {arguments}")


@pytest.mark.slow
def test_molecule(programs, lab, tmp_path):
    scenario = yaml.safe_load(from_the_manual("running.md", "yaml", "cfg:"))
    scenario["ansible"]["executor"] = {"args": {"ansible_playbook": [f"--inventory={lab.inventory}"]}}
    scenario |= {"prerun": False, "scenario": {"test_sequence": ["converge", "idempotence"]}}
    programs.write("molecule/default/molecule.yml", yaml.safe_dump(scenario))
    programs.write("molecule/default/converge.yml", PLAYBOOK)
    output = in_its_venv(programs, "molecule")("molecule", "test")
    assert sorted(call.host for call in fast_modules(tmp_path / "calls.jsonl", output)) == sorted(HOSTS * 2)


@pytest.mark.slow
def test_ansible_navigator_without_an_image(programs, lab, tmp_path):
    programs.write("play.yml", PLAYBOOK)
    programs.write("ansible.cfg", from_the_manual("running.md", "ini", "strategy"))
    arguments = ["play.yml", "-i", lab.inventory, "--mode", "stdout", "--execution-environment", "false"]
    output = in_its_venv(programs, "ansible-navigator")("ansible-navigator", "run", *arguments)
    assert sorted(call.host for call in fast_modules(tmp_path / "calls.jsonl", output)) == HOSTS


@pytest.fixture(scope="module")
def site(lab):
    """A lab whose first host is an execution node. Its jobs reach the second."""
    site, keep = Lab(f"{lab.name}-awx"), os.environ.get("LAB_KEEP") == "1"
    for directory in (DEBS, tools.TOOLS):
        directory.mkdir(exist_ok=True)
    try:
        if not (keep and site.is_up()):
            site.up(2, 1, share=(DEBS, tools.TOOLS))
        awx.prepare(site)
        yield site
    finally:
        if not keep:
            site.down()


def without_the_key(site):
    return re.sub(r"ansible_ssh_private_key_file=.*", "ansible_host_key_checking=false", site.inventory.read_text())


@pytest.mark.slow
def test_ansible_navigator_with_the_image(site):
    project = Programs(site, awx.data(site) / "project")
    project.write("play.yml", PLAYBOOK)
    project.write("inventory", without_the_key(site))
    project.write("key", site.key.read_text()).chmod(0o600)
    log = project.write("calls.jsonl", "")
    command = f"""
        cd {DATA}/project
        ansible-navigator run play.yml --execution-environment-image hopstack-ee --pull-policy never \\
            -i inventory --mode stdout --set-environment-variable HOPSTACK_CALL_LOG=$PWD/calls.jsonl --private-key key
    """
    assert sorted(call.host for call in fast_modules(log, site.on(HOST, command, timeout=300))) == HOSTS


@pytest.mark.slow
@pytest.mark.parametrize(("work_type", "user"), [("ansible-runner", "0"), ("pod", "1000")])
def test_a_job_sent_through_receptor_runs_in_the_image(site, tmp_path, work_type, user):
    """As from AWX, the key comes as a credential, which ansible-runner gives to an ssh-agent."""
    programs = Programs(site, tmp_path)
    programs.write("job/project/play.yml", PLAYBOOK + tasks("localhost", "- command: id -u"))
    programs.write("job/inventory/hosts", without_the_key(site))
    programs.write("job/env/ssh_key", site.key.read_text())
    programs.write("job/env/envvars", "HOPSTACK_CALL_LOG: /runner/artifacts/1/calls.jsonl\n")
    if work_type != "pod":
        container = {"process_isolation": True, "container_image": awx.IMAGE, "container_options": ["--user=root"]}
        programs.write("job/env/settings", json.dumps(container))

    with awx.mesh(site, tmp_path) as socket:
        command = f"""
            ansible-runner transmit job -p play.yml --ident 1 |
                receptorctl --socket {socket} work submit {work_type} --node execution --payload - --follow --rm >reply
            ansible-runner process job --ident 1 <reply
        """
        output = in_its_venv(programs, "ansible-navigator")("bash", "-eo", "pipefail", "-c", command)

    artifacts = tmp_path / "job/artifacts/1"
    assert sorted(call.host for call in fast_modules(artifacts / "calls.jsonl", output)) == [*HOSTS, "localhost"]
    events = [json.loads(path.read_text()) for path in artifacts.glob("job_events/*.json")]
    results = [event["event_data"] for event in events if event["event"] == "runner_on_ok"]
    said = {result["host"]: result["res"]["stdout"] for result in results}
    assert said == {host: host for host in HOSTS} | {"localhost": user}
    assert (artifacts / "status").read_text() == "successful"
