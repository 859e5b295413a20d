"""ansible-core 2.16 manages Python 2.7 and 3.6, under which no agent starts."""

import os
import shutil
import subprocess
from contextlib import closing

import pytest
from fixtures import record, same_as_stock
from harness import WORK, Lab, Player
from harness.scenes import script, tasks

pytestmark = pytest.mark.parametrize("core", ["2.16"])
# Each has this one Python alone. The other containers keep their own.
OLD = {"infra1": "2.7", "infra2": "3.6", "infra1-svc2": "3.6", "infra2-svc2": "2.7"}
NO_AGENT = ["did not start as Python 3.8", "async"]
# They name the helper that rsync runs.
OURS = ["cmd", "rsync_opts", "use_ssh_args", "rsync_path"]
TASKS = """
    - {name: Facts, setup: {filter: [ansible_python_version, ansible_hostname]}}
    - {name: Copy, copy: {content: "é {{ inventory_hostname }}", dest: /tmp/old, mode: "644"}, loop: [1, 2]}
    - {name: Fetch, fetch: {src: /tmp/old, dest: "{{ playbook_dir }}/{{ inventory_hostname }}", flat: true}}
    - {name: Become, shell: id -un; cat /tmp/old, become: true, become_user: app}
    - {name: Unprivileged, copy: {content: x, dest: /tmp/old-app, mode: "600"}, become: true, become_user: app}
    - {name: Script, script: "{{ tree }}/who"}
    - {name: Job, command: echo late, async: 30, poll: 1}
    - {name: Fails, command: "false", ignore_errors: true}
    - name: Pushed
      ansible.posix.synchronize: {src: "{{ tree }}/who", dest: /tmp/old-pushed, archive: false}
      become: true
      become_user: app
    - {name: Left, shell: stat -c %U /tmp/old-*; rm /tmp/old*}
"""


def interpreter(version):
    path = WORK / f"conda-{version}"
    if not (path / "bin/python").exists():
        if not shutil.which("micromamba"):
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("these Pythons come by micromamba")
        create = ["micromamba", "create", "-qy", "-p", path, "--override-channels", "-c", "conda-forge"]
        subprocess.run([*create, f"python={version}"], check=True, timeout=900)
    return path


@pytest.fixture(scope="module")
def site(lab):
    site = Lab(f"{lab.name}-old")
    try:
        site.up(2, 2)
        for name, version in OLD.items():
            pack = ["tar", "-cC", interpreter(version), "--exclude=test", "--exclude=*.a", "bin", "lib"]
            install = f"""
                mkdir /opt/old && tar -xC /opt/old && rm /usr/bin/python3*
                install -d -o app /home/app/.ansible /home/app/.ansible/tmp
                ln -s /opt/old/bin/python /usr/bin/python{"3" * version.startswith("3")}
            """
            subprocess.run(site.argv("on", name, "sh", "-ec", install), input=subprocess.check_output(pack), check=True)
        yield site
    finally:
        site.down()


@pytest.fixture
def old(site, tmp_path):
    """A player, and the arguments that leave the interpreter to Ansible's discovery."""
    script(tmp_path / "who", "id -un")
    with closing(Player(site)) as player:
        yield player, "-e", f"ansible_python_interpreter=auto_silent tree={tmp_path}"
        site.wait_until_clean(30)


def versions(recorded):
    found = {host: result["ansible_facts"] for host, result in recorded.every("Facts").items()}
    assert all(facts["ansible_hostname"] == host for host, facts in found.items())
    return {host: facts["ansible_python_version"].rpartition(".")[0] for host, facts in found.items()}


def test_hosts_give_stocks_results(old, core, mode):
    player, *args = old
    playbook = tasks("hosts", TASKS) + tasks("hosts", "- {name: Password, command: id -un, become: true}")
    playbook += "  vars: {ansible_user: ops, ansible_become_password: ops-login}\n"
    ours = same_as_stock(player, playbook, *args, core=core, modes=[mode], fallbacks=NO_AGENT, ignore=OURS)
    assert versions(ours) == {"infra1": "2.7", "infra2": "3.6"}
    assert [result["stdout"] for result in ours.every("Password").values()] == ["root", "root"]


@pytest.mark.parametrize("login", ["root", "deploy"])
def test_containers_behind_such_hosts(old, core, mode, login):
    player, *args = old
    args += ["-e", f"ansible_user={login} ansible_async_dir=/var/tmp/jobs"]
    ours = record(player, tasks("all_containers", TASKS), *args, core=core, mode=mode, fallbacks=NO_AGENT)
    assert versions(ours) == {"infra1-svc1": "3.11", "infra2-svc1": "3.11", "infra1-svc2": "3.6", "infra2-svc2": "2.7"}
    assert all(result["stdout"] == f"app\né {host}" for host, result in ours.every("Become").items())
    assert all(result["stdout_lines"] == ["app", "app"] for result in ours.every("Left").values())
    assert all(call.fast for call in ours.run.modules if "svc1" in call.host and call.task != "Job")


def test_rsync_passes_such_a_hosts_sudo_with_a_password_each_time(old, core, mode):
    player, *args = old
    text = """
        - ansible.posix.synchronize: {src: "{{ tree }}/who", dest: "/tmp/old-{{ item }}"}
          loop: [1, 2]
          register: pushed
          until: pushed is not changed
          delay: 0
        - {shell: cat /tmp/old-1 /tmp/old-2; rm /tmp/old-*, register: got}
        - assert: {that: ["got.stdout.count('id -un') == 2", "pushed.results | map(attribute='attempts') == [2, 2]"]}
    """
    args += ["-e", "ansible_user=ops ansible_become_password=ops-login"]
    player.play(tasks("infra1-svc2", text), *args, core=core, mode=mode, fallbacks=NO_AGENT)
