"""Secrets stay in memory, other users stay out, and names stay data."""

import json
import os
import secrets
import shlex
import subprocess
from pathlib import Path

from ansible.parsing.vault import VaultLib, VaultSecret
from harness import venv, wait_for
from harness.faults import (
    CUT_SHORT,
    ENV,
    agents,
    broker,
    changed,
    container,
    during,
    failures,
    inventory,
    kill,
    sleepers,
)

OPS = {"ansible_user": "ops", "ansible_become": True}


def test_a_canary_shows_nowhere(lab, start, mode, tmp_path):
    """strace sees the argv and the environment of every program that the controller or the host's sshd starts."""
    canary = f"canary{secrets.token_hex(8)}"
    values = {"ansible_password": canary, "ansible_become_password": canary, "vaulted": f"vaulted-{canary}"}
    (tmp_path / "vault").write_bytes(VaultLib().encrypt(json.dumps(values), VaultSecret(b"open sesame")))
    (tmp_path / "password").write_text("open sesame")
    playbook = """
        - hosts: cast
          gather_facts: false
          tasks:
            - {command: {cmd: wc -c, stdin: "{{ vaulted }}"}, no_log: true, register: n, failed_when: n.stdout != '31'}
            - {copy: {content: "{{ vaulted }}", dest: /root/x, validate: false %s}, no_log: true, ignore_errors: true}
            - {ping: {data: "{{ vaulted }}"}, no_log: true, vars: {hopstack_enabled: false}}
    """
    login = OPS | {"ansible_host": "10.213.0.11", "ansible_ssh_extra_args": "-o PubkeyAuthentication=no"}
    cast = inventory(
        lab,
        russh=login,
        system=login | {"hopstack_ssh_transport": "system", "ansible_become_method": "doas"},
        inside=container("infra1-svc1", **login | {"ansible_host": "10.214.1.1"}),
    )
    env = {
        "ANSIBLE_LOG_PATH": "ansible.log",
        "ANSIBLE_CALLBACKS_ENABLED": "hopstack.core.profile",
        "HOPSTACK_PROFILE_TRACE": "trace.json",
        "HOPSTACK_BROKER_LOG": "broker.log",
        "ANSIBLE_VAULT_PASSWORD_FILE": tmp_path / "password",
    }
    [sshd] = (pid for pid in lab.processes("[listener]") if "infra1" in Path(f"/proc/{pid}/cgroup").read_text())
    strace = ["strace", "-fqqv", "-s999999", "-etrace=execve"]
    # The filter makes tracing cheap, but would keep sudo from gaining privileges.
    traced = shlex.join([*strace, "--seccomp-bpf", "-oprograms", f"{venv('2.19')}/bin/ansible-playbook"])
    (tmp_path / "ansible-playbook").write_text(f'#!/bin/sh\nexec {traced} "$@"\n')
    (tmp_path / "ansible-playbook").chmod(0o755)
    env["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
    with (
        changed(lab, "infra1", f"echo ops:{canary} | chpasswd", "echo ops:ops-login | chpasswd"),
        subprocess.Popen([*strace, f"-o{tmp_path}/programs", f"-p{sshd}"]) as tracer,
    ):
        try:
            wait_for(lambda: "TracerPid:\t0" not in Path(f"/proc/{sshd}/status").read_text(), 60)
            run = start(playbook, "-vvvvv", "-T60", "-e", f"@{tmp_path}/vault", mode=mode, inventory=cast, env=env)
            run.finish(300).check(fallbacks=["hopstack_enabled", CUT_SHORT])
        finally:
            tracer.terminate()
    programs = (run.dir / "programs").read_text() + (tmp_path / "programs").read_text()
    assert canary not in programs
    assert all(name in programs for name in ("hopstack-broker", "askpass", "/sudo", "/doas", "/lxc-attach", "/wc"))
    assert "hopstack route" in (run.dir / "ansible.log").read_text() and (run.dir / "trace.json").exists()
    logged = run.dir / "broker.log"
    assert 'dialled hop="inside (lxc' in logged.read_text()
    assert 'action="module"' in logged.read_text() and logged.stat().st_mode & 0o777 == 0o600
    assert canary not in lab.on("infra1", "journalctl --sync; journalctl -a") + lab.on("infra1-svc1", "journalctl -a")
    found = subprocess.run(["grep", "-rlF", "-Dskip", canary, lab.dir], capture_output=True, text=True, check=False)
    assert (found.returncode, found.stdout) == (1, "")


def test_sudo_logs_one_command_and_the_same_input_as_under_stock(lab, play):
    playbook = """
        - hosts: infra1
          gather_facts: false
          vars: {ansible_user: ops, ansible_become: true, ansible_become_password: ops-login}
          tasks: [{ping: {data: an-argument}, no_log: true, loop: [1, 2, 3]}]
    """
    audit = "echo 'Defaults log_input,!compress_io,iolog_dir=/root/audit/io,logfile=/root/audit/log' >/etc/sudoers.d/io"
    for mode, entries in (("stock", 3), ("hopstack", 1)):
        with changed(lab, "infra1", f"mkdir /root/audit; {audit}", "rm -r /etc/sudoers.d/io /root/audit"):
            play(playbook, mode=mode, env={"ANSIBLE_SSH_ARGS": "-o UserKnownHostsFile=/dev/null"})
            wait_for(lambda: not lab.processes("hopstack-agent"))
            assert lab.on("infra1", "grep -c COMMAND= /root/audit/log") == str(entries)
            assert lab.on("infra1", "grep -rl an-argument /root/audit | wc -l") == str(entries)
            assert lab.on("infra1", "grep -rl ops-login /root/audit | wc -l") == "0"


def test_other_users_stay_out(lab, start):
    playbook = """
        - hosts: infra1
          gather_facts: false
          vars: {ansible_user: deploy, ansible_become: true, ansible_remote_tmp: /tmp}
          tasks: [direct: {put: [/etc/hostname, upload], run: sleep 6001; true}]
    """
    # Code where a root agent starts, and bait for its sweep.
    traps = """
        for name in json select fcntl; do echo 'open("/tmp/sprung", "w")' >~deploy/$name.py; done
        mkdir /root/precious; touch /root/precious/file
        dead=$(head -c8 /proc/sys/kernel/random/boot_id)$(printf %x $(stat -Lc %i /proc/self/ns/pid))-0dead0.hopstack
        su app -c "ln -s /root/precious /tmp/hopstack-link.$dead; mkdir /tmp/hopstack-foreign.$dead"
        mkdir /tmp/hopstack-own.$dead
    """
    knock = "import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]); print(s.recv(1))"
    with changed(lab, "infra1", traps, "rm -rf ~deploy/*.py /root/precious /tmp/hopstack-* /tmp/sprung"):
        run = start(playbook, env=ENV)
        [task] = during(run, lambda: sleepers(lab, 6001))
        assert broker(lab, run) and len(agents(task)) == 2

        [socket] = run.dir.glob("tmp/hopstack-broker-*/socket")
        stranger = {"user": 65534, "group": 65534, "extra_groups": [], "capture_output": True, "timeout": 30}
        command = ["/usr/bin/python3", "-I", "-c", knock, socket]
        assert b"PermissionError" in subprocess.run(command, check=False, **stranger).stderr
        # Even past the directory, the broker hangs up.
        socket.parent.chmod(0o711)
        socket.chmod(0o777)
        assert subprocess.run(command, check=True, **stranger).stdout == b"b''\n"
        socket.parent.chmod(0o700)

        directory = lab.on("infra1", "dirname /tmp/ansible-tmp-*/upload")
        pids = lab.on("infra1", "pgrep -f '^/usr/bin/python3 .*hopstack-agent'").split()
        assert len(pids) == 3
        attempts = [f"cat {directory}/upload", f"touch {directory}/new", f"mv {directory} /tmp/taken"]
        attempts += [f"head -c0 /proc/{pid}/{part}" for pid in pids for part in ("mem", "environ", "fd/5", "fd/6")]
        said = lab.on("infra1", f"su app -c '{'; '.join(attempts)}; true' 2>&1").splitlines()
        assert len(said) == len(attempts) and all(line.endswith(("denied", "not permitted")) for line in said), said
        kill([task])
        run.finish().check()
        lab.on(
            "infra1",
            "test -e /root/precious/file -a -d /tmp/hopstack-foreign.* -a ! -e /tmp/hopstack-own.* -a ! -e /tmp/sprung",
        )


def test_names_stay_data(lab, play, mode):
    odd = "a b'c\"$(touch${IFS}sprung);`touch sprung`"
    dashed = f"-{odd}"
    # A container and an account in it really have these names. No account's can start with a dash.
    store, name = shlex.quote(f"/var/lib/lxc/{dashed}"), shlex.quote(dashed)
    account = shlex.quote(f"{odd}:*:4000:1::/tmp:/bin/sh")
    create = f"""set -e
        mkdir -p {store} /var/lib/lxc/odd/delta/etc
        sed s/infra1-svc1/odd/ /var/lib/lxc/infra1-svc1/config >{store}/config
        echo {account} | cat /opt/base/etc/passwd - >/var/lib/lxc/odd/delta/etc/passwd
        lxc-start --name={name} -- /bin/sleep 600
    """
    inside = {"container_name": dashed, "physical_host": "infra1"}
    reached = {
        dashed: {"ansible_host": "10.213.0.11", "expected": "infra1 0"},
        "in_container": inside | {"expected": "odd 0"},
        "as_user": inside | {"container_user": odd, "expected": "odd 4000"},
        "with_become": inside | {"ansible_become": True, "ansible_become_user": odd, "expected": "odd 4000"},
    }
    refused = {
        "address": {"ansible_host": "-oProxyCommand=touch sprung"},
        "login": {"ansible_host": "10.213.0.11", "ansible_user": dashed},
        "no_container": container("infra1-svc1") | {"container_name": odd},
        "no_user": inside | {"container_user": dashed},
        "tunnelled": {
            "ansible_host": odd.replace(" ", ""),
            "hopstack_via": "infra1",
            "hopstack_ssh_transport": "system",
        },
        "via_user": {"ansible_host": "10.213.0.12", "hopstack_via": f"{odd}@infra1"},
        "option": inside | {"ansible_become": True, "ansible_become_method": "su", "ansible_become_user": "--login"},
    }
    shared = {"ansible_user": "root", "ansible_ssh_private_key_file": str(lab.key)}
    hosts = {"infra1": {"ansible_host": "10.213.0.11"}, **reached, **refused}
    site = {"all": {"hosts": hosts, "vars": shared | {"ansible_python_interpreter": "/usr/bin/python3"}}}
    playbook = """
        - hosts: all,!infra1
          gather_facts: false
          tasks: [{shell: echo $(hostname) $(id -u), register: found, failed_when: found.stdout != expected}]
    """
    with changed(lab, "infra1", create, f"lxc-stop --kill --name={name}; rm -rf {store} /var/lib/lxc/odd"):
        result = play(playbook, inventory=json.dumps(site) + "\n", mode=mode, expect=None, fallbacks=CUT_SHORT)
        # Unlike rglob, this passes over the directory that the broker is removing.
        assert not [top for top, directories, files in os.walk(lab.dir) if "sprung" in directories + files]
    assert dict(failures(result.output)).keys() == refused.keys(), result.output
    assert {call.host for call in result.modules if call.fast} == reached.keys()


def test_commands_and_files_are_shown_at_vvv_unless_the_task_has_no_log(play, mode, tmp_path):
    playbook = f"""
        - hosts: infra1
          gather_facts: false
          tasks:
            - {{raw: "true in-the-open"}}
            - {{raw: "true under-cover", no_log: true}}
            - {{ping: , environment: {{KEY: under-cover}}, no_log: true}}
            - {{script: "{tmp_path}/script"}}
            - {{fetch: {{src: /etc/hostname, dest: "{tmp_path}/fetched", flat: true}}}}
    """
    (tmp_path / "script").write_text("#!/bin/sh\n")
    output = play(playbook, "-vvv", mode=mode).output
    assert "<infra1> EXEC true in-the-open" in output and "under-cover" not in output
    assert f"<infra1> PUT {tmp_path}/script TO /root/" in output
    assert f"<infra1> FETCH /etc/hostname TO {tmp_path}/fetched" in output
