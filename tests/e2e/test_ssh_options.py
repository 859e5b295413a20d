"""The options of ansible.builtin.ssh, from each of their sources, and OpenSSH's own files."""

import re
import subprocess
from contextlib import contextmanager

import pytest
from harness import CORES, venv, wait_for
from harness.scenes import (
    CONTROLLER,
    LANDS,
    ONE,
    TWO,
    cases,
    changed,
    despite,
    file,
    proxy,
    script,
    sshd,
    tasks,
    with_names,
)


def bare(rows):
    """An inventory that sets no user and no key."""
    return f"[cases]\n{rows}\n[all:vars]\nansible_python_interpreter=/usr/bin/python3\n"


def keygen(*arguments):
    subprocess.run(["ssh-keygen", "-q", *map(str, arguments)], check=True, timeout=60)


@contextmanager
def agent(directory, *keys):
    env = {"SSH_AUTH_SOCK": str(directory / "agent")}
    with subprocess.Popen(["ssh-agent", "-D", "-a", directory / "agent"], stdout=subprocess.DEVNULL) as process:
        try:
            # Status 2 is no agent. Its socket is there before it listens.
            ask = ["/usr/bin/ssh-add", "-l"]
            wait_for(lambda: subprocess.run(ask, env=env, capture_output=True, check=False).returncode != 2, 30)
            subprocess.run(["/usr/bin/ssh-add", "-q", *keys], env=env, check=True, timeout=60)
            yield env
        finally:
            process.terminate()


def test_options_from_variables_and_ssh_config(lab, play, mode, tmp_path):
    wrapper = script(tmp_path / "wrapper", f'touch {tmp_path}/wrapped; exec ssh "$@"')
    key = f"ansible_ssh_private_key_file={lab.key}"
    config = f"""
        Host alias
            HostName {TWO}
            User deploy
            IdentityFile {lab.key}
            ProxyJump gate
        Host gate
            HostName {ONE}
            IdentityFile {lab.key}
            StrictHostKeyChecking no
            UserKnownHostsFile /dev/null
    """
    rows = f"""
        alias ansible_host=alias want=deploy@infra2 peer={ONE}
        text-port {key} ansible_port='"22"' ansible_ssh_timeout='"30"'
        old {key} ansible_host=wrong ansible_ssh_host={TWO} ansible_ssh_port=22 ansible_ssh_user=ops want=ops@infra2
        empty {key} ansible_ssh_common_args= ansible_ssh_extra_args= ansible_password= ansible_port=None
        password ansible_user=ops ansible_password=ops-login want=ops@infra1
        password-system ansible_user=ops ansible_ssh_pass=ops-login hopstack_ssh_transport=system want=ops@infra1
        common ansible_ssh_common_args='-l deploy -i {lab.key}' want=deploy@infra1
        extra ansible_ssh_extra_args='-o User=ops -o IdentityFile={lab.key}' want=ops@infra1
        wrapped {key} ansible_ssh_executable={wrapper}
        bound {key} ansible_ssh_extra_args='-b 10.213.0.2' peer=10.213.0.2
        forced {key} ansible_ssh_extra_args='-b 10.213.0.2' hopstack_ssh_transport=russh peer={CONTROLLER}
        [cases:vars]
        ansible_host={ONE}
        want=root@infra1
    """
    address = "10.213.0.2/24 dev br-lab"
    with (
        file(lab, "localhost", f"{lab.home}/.ssh/config", config),
        changed(lab, "localhost", f"ip addr add {address}", f"ip addr del {address}"),
    ):
        play(LANDS, mode=mode, inventory=bare(rows).replace("\n", "\r\n"))
        # The connections close just after the run, and one of them needs the address for that.
        lab.wait_until_clean(30)
    assert (tmp_path / "wrapped").exists()


@pytest.mark.parametrize("source", ["cfg", "environment", "command line"])
def test_options_from_elsewhere(lab, play, mode, source, tmp_path):
    """The options are those of the bastion too."""
    sent = "-o SetEnv=LC_SOURCE=set"
    (tmp_path / "ansible.cfg").write_text(
        f"[defaults]\nremote_user=deploy\nprivate_key_file={lab.key}\n[ssh_connection]\nssh_common_args={sent}\n"
    )
    arguments, env = {
        "cfg": ([], {"ANSIBLE_CONFIG": tmp_path / "ansible.cfg"}),
        "environment": (
            [],
            {"ANSIBLE_REMOTE_USER": "deploy", "ANSIBLE_PRIVATE_KEY_FILE": lab.key, "ANSIBLE_SSH_EXTRA_ARGS": sent},
        ),
        "command line": (["-u", "deploy", "--private-key", lab.key, f"--ssh-common-args={sent}", "-T", "30"], {}),
    }[source]
    rows = f"""
        gate ansible_host={ONE} want=deploy@infra1
        behind ansible_host={TWO} hopstack_via=gate want=deploy@infra2 peer={ONE}
        guest container_name=infra1-svc1 physical_host=gate want=root@infra1-svc1
    """
    playbook = LANDS + tasks("gate:behind", "- command: printenv LC_SOURCE")
    play(playbook, *arguments, mode=mode, inventory=bare(rows), env=env)


def test_an_asked_login_password_reaches_every_hop(play, mode, tmp_path):
    (tmp_path / "password").write_text("ops-login\n")
    rows = f"behind ansible_host={TWO} hopstack_via=gate want=ops@infra2 peer={ONE}\n[others]\ngate ansible_host={ONE}"
    play(LANDS, "-u", "ops", "--connection-password-file", tmp_path / "password", mode=mode, inventory=bare(rows))


@pytest.mark.parametrize("core", [core for core in CORES if core >= "2.19"])
def test_a_private_key_goes_through_ansibles_own_agent(lab, play, mode, core):
    rows = f"""
        gate ansible_host={ONE} want=root@infra1
        behind ansible_host={TWO} hopstack_via=gate hopstack_ssh_transport=system want=root@infra2
        [cases:vars]
        ansible_private_key={{{{ lookup('file', '{lab.key}') }}}}
    """
    play(LANDS, mode=mode, inventory=bare(rows), core=core, env={"ANSIBLE_SSH_AGENT": "auto"})


def test_host_keys_are_checked(lab, start, mode, tmp_path):
    known = lab.on("localhost", f"ssh-keyscan -t ed25519 {ONE}")
    keygen("-t", "ed25519", "-N", "", "-f", tmp_path / "other")
    (tmp_path / "known").write_text(f"{known}\nchanged {(tmp_path / 'other.pub').read_text()}")
    accept = "-o StrictHostKeyChecking=accept-new"
    rows = f"""
        known ansible_host={ONE} want=root@infra1
        unknown ansible_host={TWO}
        unknown-behind ansible_host={TWO} hopstack_via=known
        unknown-system ansible_host={TWO} hopstack_ssh_transport=system
        changed ansible_host={ONE} ansible_ssh_extra_args='-o HostKeyAlias=changed {accept}'
        new ansible_host={TWO} ansible_ssh_extra_args='-o HostKeyAlias=new {accept}' want=root@infra2
    """
    env = {"ANSIBLE_HOST_KEY_CHECKING": "yes", "ANSIBLE_SSH_ARGS": f"-o UserKnownHostsFile={tmp_path}/known"}
    faulty = ["changed", "unknown", "unknown-behind", "unknown-system"]
    output = despite(start(LANDS, mode=mode, inventory=cases(lab, rows), env=env), faulty, 4).output
    refused = re.findall(r"^fatal: \[(\S+)\]: UNREACHABLE.*[Hh]ost key", output, re.MULTILINE)
    assert sorted(refused) == faulty, output
    assert len(re.findall(r"^(known|new) +: ok=1", output, re.MULTILINE)) == 2
    keygen("-F", "new", "-f", tmp_path / "known")


def test_templated_and_vaulted_credentials_at_each_level(lab, play, mode, tmp_path):
    (tmp_path / "vault").write_text("open\n")
    secrets = tmp_path / "secrets.yml"
    secrets.write_text(f"{{s_user: ops, s_password: ops-login, s_port: 22, s_key: {lab.key}, s_become: app}}")
    unlock = ["--vault-password-file", tmp_path / "vault"]
    lab.on("localhost", f"LC_ALL=C.UTF-8 {venv('2.19')}/bin/ansible-vault encrypt {secrets} {unlock[0]} {unlock[1]}")
    row = f"host ansible_host={ONE} ansible_user='{{{{ s_user }}}}' want=ops@infra1"
    row += " ansible_password='{{ s_password }}'"
    text = """
        - {command: id -un, register: got, failed_when: got.stdout != 'deploy'}
        - command: id -un
          become: true
          become_user: "{{ s_become }}"
          vars: {ansible_user: "{{ s_user }}", ansible_become_password: "{{ s_password }}"}
          register: got
          failed_when: got.stdout != 'app'
    """
    own = (
        "{ansible_user: \"{{ 'dep' ~ 'loy' }}\", ansible_port: '{{ s_port }}', ansible_private_key_file: '{{ s_key }}'}"
    )
    play(LANDS + tasks("host", text, vars=own), "-e", f"@{secrets}", *unlock, mode=mode, inventory=bare(row))


@pytest.mark.parametrize("source", ["cfg", "environment"])
def test_the_interpreter_comes_from_cfg_the_environment_or_a_fact(lab, play, source, tmp_path):
    (tmp_path / "ansible.cfg").write_text("[defaults]\ninterpreter_python=/opt/python3\n")
    (tmp_path / "old.py").write_text(
        "#!/usr/bin/python\n# WANT_JSON\nimport json, sys\nprint(json.dumps({'python': sys.executable}))\n"
    )
    check = """
        - {setup: {gather_subset: ["!all", "!min", python]}}
        - {old: , register: got, failed_when: "[got.python, ansible_facts.python.executable] != ['PYTHON'] * 2"}
    """
    text = check.replace("PYTHON", "/opt/python3") + "    - set_fact: {ansible_python_interpreter: /usr/bin/python3.11}"
    text += check.replace("PYTHON", "/usr/bin/python3.11")
    env = (
        {"ANSIBLE_CONFIG": tmp_path / "ansible.cfg"}
        if source == "cfg"
        else {"ANSIBLE_PYTHON_INTERPRETER": "/opt/python3"}
    )
    inventory = lab.inventory.read_text().replace("ansible_python_interpreter=/usr/bin/python3", "")
    with changed(lab, "infra1", "ln -s /usr/bin/python3.11 /opt/python3", "rm /opt/python3"):
        play(tasks("infra1", text), "-M", tmp_path, inventory=inventory, env=env, fallbacks="not a new-style")


def test_wait_for_connection_with_a_templated_interpreter(play, mode):
    text = "- wait_for_connection: {timeout: 30}\n- meta: reset_connection\n- wait_for_connection: {timeout: 30}"
    own = "{ansible_python_interpreter: \"{{ '/usr/bin/' ~ 'python3' }}\"}"
    result = play(tasks("infra1:infra2-svc1", text, vars=own), mode=mode)
    assert len(result.modules) == 4, "each wait is over at its first try"


def test_retries_redial(lab, play, tmp_path):
    command = f'ProxyCommand="{proxy(tmp_path, 2)} %h %p"'
    row = f"flaky ansible_host={ONE} want=root@infra1 ansible_ssh_extra_args='-o {command}'"
    play(LANDS, inventory=cases(lab, row), env={"ANSIBLE_SSH_RETRIES": 5})
    assert (tmp_path / "used").read_text().split() == [ONE] * 3


def test_an_encrypted_key_or_a_certificate_in_the_agent_logs_in(lab, play, tmp_path):
    locked, signed, authority = (tmp_path / name for name in ("locked", "signed", "authority"))
    locked.write_bytes(lab.key.read_bytes())
    locked.chmod(0o600)
    keygen("-p", "-N", "phrase", "-f", locked)
    for key in (signed, authority):
        keygen("-t", "ed25519", "-N", "", "-f", key)
    keygen("-s", authority, "-I", "test", "-n", "app", f"{signed}.pub")
    rows = f"""
        locked ansible_host={ONE} ansible_private_key_file={locked} want=root@infra1
        signed ansible_host={ONE} ansible_private_key_file={locked} ansible_user=app ansible_port=2222 want=app@infra1
    """
    with (
        agent(tmp_path, lab.key, signed) as env,
        file(lab, "infra1", "/etc/ssh/authority", (tmp_path / "authority.pub").read_text()),
        sshd(lab, "infra1", "TrustedUserCAKeys=/etc/ssh/authority"),
    ):
        play(LANDS, inventory=bare(rows), env=env)


def test_a_dead_ipv6_address_falls_back_to_ipv4(lab, play, tmp_path):
    do = "ip addr add 2001:db8::1/64 dev br-lab nodad; ip neigh add 2001:db8::9 lladdr 02:00:00:00:00:09 dev br-lab"
    env = with_names(tmp_path, f"2001:db8::9 dual\n{ONE} dual")
    with changed(lab, "localhost", do, "ip neigh del 2001:db8::9 dev br-lab; ip addr del 2001:db8::1/64 dev br-lab"):
        result = play(LANDS, "-T", "3", inventory=cases(lab, "dual want=root@infra1"), env=env)
    assert sum(call.connect_seconds for call in result.calls) >= 3, "the dead address was tried first"


def test_a_keyless_bastion_and_a_forwarded_agent(lab, play, mode, tmp_path):
    (tmp_path / "config").write_text("StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nForwardAgent yes\n")
    rows = f"""
        by-via hopstack_via=gate
        by-jump ansible_ssh_extra_args='-J {ONE}'
        [cases:vars]
        ansible_host={TWO}
        want=root@infra2
        peer={ONE}
        [others]
        gate ansible_host={ONE}
    """
    listed = "    - {command: ssh-add -l, register: got, failed_when: \"' lab ' not in got.stdout\"}"
    with agent(tmp_path, lab.key) as env:
        play(LANDS + listed, mode=mode, inventory=bare(rows), env=env | {"ANSIBLE_SSH_ARGS": f"-F {tmp_path}/config"})


def test_the_remote_user_keyword_is_kept(lab, play, mode):
    text = """
        - {command: id -un, remote_user: deploy, register: got, failed_when: got.stdout != 'deploy'}
        - {command: id -un, register: got, failed_when: got.stdout != 'ops'}
        - {command: id -un, delegate_to: guest, remote_user: deploy, register: got, failed_when: got.stdout != 'root'}
    """
    rows = f"host ansible_host={ONE}\nguest container_name=infra1-svc1 physical_host=host"
    result = play(tasks("host", text, remote_user="ops"), "--private-key", lab.key, mode=mode, inventory=bare(rows))
    assert result.modules[-1].route.startswith("ssh deploy@")
