"""Nothing that hopstack keeps or ends changes a result. Each case says at its top what must hold."""

import shutil
from contextlib import closing

import pytest
from fixtures import FIXTURES, UNFINISHED
from harness import CASES, Lab, Player, wait_for
from harness.faults import ENV, container, during, inventory, kill, partitioned, sleepers, sshd_session
from harness.scenes import ONE, TWO, blob, changed, tasks

ALWAYS_BOTH_MODES = True
PLAYBOOKS = sorted((CASES / "untouched").glob("*.yml"))


@pytest.fixture
def fresh(lab):
    """A player on a lab of its own, for what leaves a host changed."""
    own = Lab(f"{lab.name}-f")
    try:
        own.up(1, 1)
        with closing(Player(own)) as player:
            yield player
            own.wait_until_clean(30)
    finally:
        own.down()


@pytest.mark.parametrize(
    "playbook",
    [
        pytest.param(path, id=path.stem, marks=[pytest.mark.needs_bash] * (".bashrc" in path.read_text()))
        for path in PLAYBOOKS
    ],
)
def test_case(fresh, mode, playbook):
    copy = shutil.copytree(playbook.parent, fresh.lab.dir / "case") / playbook.name
    fallbacks = [UNFINISHED, "shim is a wrapper"]
    result = fresh.play(copy, mode=mode, env={"ANSIBLE_LIBRARY": FIXTURES / "library"}, fallbacks=fallbacks)
    assert any(call.fast for call in result.modules)


def test_a_local_task_has_its_own_workers_environment_and_umask(play, tmp_path):
    """A lookup sets them in the worker, and the first such worker is the one that starts the broker."""
    (tmp_path / "shape.py").write_text(
        "import os\nfrom ansible.plugins.lookup import LookupBase\n"
        "class LookupModule(LookupBase):\n"
        "    def run(self, terms, **_):\n"
        "        os.umask(int(terms[0], 8)); os.environ['MASK'] = terms[0]\n"
        "        return ['']\n"
    )
    text = """
        - {shell: "umask; echo $MASK {{ lookup('shape', '0027') }}", register: first}
        - {shell: "umask; echo ${MASK:-unset}", register: plain}
        - {raw: "umask; echo $MASK {{ lookup('shape', '0077') }}", register: other}
        - assert:
            that: "(first.stdout ~ ' ' ~ plain.stdout ~ ' ' ~ other.stdout).split() == want.split()"
          vars: {want: 0027 0027 0022 unset 0077 0077}
    """
    play(tasks("localhost", text), env={"ANSIBLE_LOOKUP_PLUGINS": tmp_path})


@pytest.mark.parametrize("length", [85, 140])
@pytest.mark.parametrize("engine", ["hopstack", "system", "transport"])
@pytest.mark.parametrize("core", ["2.18", "2.19"])
def test_a_long_tmpdir(play, tmp_path, length, engine, core):
    """The newest releases of Ansible fail on it themselves: they put a socket of their own there."""
    deep = tmp_path / ("x" * max(1, length - len(str(tmp_path))))
    deep.mkdir()
    play(tasks("infra1-svc1", "- ping:"), mode=engine, core=core, env={"TMPDIR": deep})


@pytest.mark.parametrize(
    ("variables", "env", "named"),
    [
        ("hopstack_enabled=ture", {}, "hopstack_enabled"),
        ("hopstack_ssh_transport=rush", {}, "ssh_transport"),
        ("hopstack_idle_timeout=soon", {}, "idle_timeout"),
        ("", {"HOPSTACK_POOL": "flase"}, "HOPSTACK_POOL"),
        ("", {"HOPSTACK_CACHES": "of"}, "HOPSTACK_CACHES"),
        ("", {"HOPSTACK_DISABLE": "pool,paylods"}, "HOPSTACK_DISABLE or disable under [hopstack] names 'paylods'"),
    ],
)
def test_a_misspelt_value_is_an_error_that_names_the_setting(start, variables, env, named):
    result = start(tasks("infra1", "- ping:"), "-e", f"unused=1 {variables}", env=env).finish()
    assert result.rc and named in result.output and not result.calls, result.output


@pytest.mark.slow
def test_a_long_pause_in_the_network_costs_no_task(lab, start, mode):
    """Longer than a minute, and with OpenStack-Ansible's keepalives."""
    keepalives = "-o UserKnownHostsFile=/dev/null -o ServerAliveInterval=64 -o ServerAliveCountMax=1024"
    run = start(tasks("infra1", "- shell: sleep 6001; true"), mode=mode, env=ENV | {"ANSIBLE_SSH_ARGS": keepalives})
    during(run, lambda: sleepers(lab, 6001))
    with partitioned(lab, ONE):
        kill(sleepers(lab, 6001))
        during(run, lambda: run.output.count("has not answered for") == 2, 150)
    run.finish(180).check()


def test_a_task_runs_on_when_its_ssh_session_dies(lab, start, mode):
    run = start(tasks("infra1", "- shell: sleep 6001; touch /srv/finished"), mode=mode)
    [task] = during(run, lambda: sleepers(lab, 6001))
    kill([sshd_session(task)])
    run.finish().check(4, UNFINISHED)
    kill([task])
    wait_for(lambda: lab.on("infra1", "rm -v /srv/finished", check=False), 30)


def test_a_silence_is_borne_and_reported(lab, start):
    """`ssh` would wait for a day. The second host has a limit, and its agents end by themselves."""
    patient, brief = (f"-o ServerAliveInterval={seconds} -o ServerAliveCountMax=3" for seconds in (21600, 1))
    cast = inventory(
        lab,
        patient=container("infra1-svc1", nap=6001, ansible_ssh_extra_args=patient),
        brief=container("infra2-svc1", nap=6002, ansible_ssh_extra_args=brief),
    )
    run = start(tasks("cast", "- shell: sleep {{ nap }}; true"), inventory=cast, env=ENV)
    during(run, lambda: sleepers(lab, 6001) and sleepers(lab, 6002))
    before = len(lab.processes("hopstack-agent"))
    with partitioned(lab, ONE), partitioned(lab, TWO):
        kill(sleepers(lab, 6001) + sleepers(lab, 6002))
        during(run, lambda: f"hopstack: infra1 (ssh root@{ONE}) has not answered for" in run.output)
        during(run, lambda: len(lab.processes("hopstack-agent")) <= before / 2 - 1)
    output = run.finish().check(4, UNFINISHED).output
    assert "changed: [patient]" in output and "fatal: [brief]" in output and "ServerAliveInterval" in output


def test_a_connection_that_died_while_idle_costs_no_task(lab, start, tmp_path):
    """The host forgets its connections and tells no one, as after a power cut."""
    text = f"""
        - ping:
        - {{wait_for: {{path: {tmp_path}/go}}, delegate_to: localhost, connection: hopstack.core.local}}
        - pause: {{seconds: 3}}
        - ping:
    """
    run = start(tasks("infra1-svc1", text))
    during(run, lambda: any(call.kind == "module" for call in run.calls))
    drop = "nft 'add table ip cut; add chain ip cut out { type filter hook output priority 0; policy drop; }'"
    with changed(lab, "infra1", drop, "nft delete table ip cut"):
        lab.on("infra1", "ss -K state connected sport = :22 >/dev/null; pkill -KILL -f '^sshd: [r]oot' || true")
        wait_for(lambda: not lab.on("infra1", "ss -Htn state connected sport = :22"), 30)
    (tmp_path / "go").touch()
    run.finish().check()


@pytest.mark.parametrize("task", ["direct: {put: [/etc/hostname, /mnt/file]}", "direct: {fetch: [/mnt/file, back]}"])
def test_a_hung_mount_stalls_its_own_task_alone(lab, start, task):
    """Nothing serves the mount, and its host's agent relays for the container."""
    hang = """
        mknod /dev/fuse c 10 229; exec 3<>/dev/fuse
        mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0 hung /mnt
        setsid -f sleep 6003 >/dev/null 2>&1
    """
    text = f"""
        - {{{task}, when: inventory_hostname == 'infra1', ignore_errors: true}}
        - command: "true"
          loop: [1, 2, 3, 4, 5, 6]
          loop_control: {{pause: 0.2}}
          when: inventory_hostname != 'infra1'
    """
    with changed(lab, "infra1", hang, "pkill -f '^sleep 6003'; umount -l /mnt; rm /dev/fuse"):
        run = start(tasks("infra1:infra1-svc1", text, strategy="hopstack.core.free"), env=ENV)
        during(run, lambda: run.output.count("changed: [infra1-svc1]") == 6)
        assert "[infra1]" not in run.output
        kill(sleepers(lab, 6003))
        assert "failed to transfer file" in run.finish().check().output


def test_files_on_a_file_system_that_may_wait(lab, play, tmp_path):
    """The agent does not know ramfs, and so treats it as it would a network's."""
    text = """
        - {copy: {content: small, dest: /mnt/small}, loop: [1, 2]}
        - copy: {src: "{{ blob }}", dest: /mnt/large, mode: "600"}
        - fetch: {src: /mnt/large, dest: "{{ blob }}.back", flat: true}
        - {command: cat /mnt/small, register: small, failed_when: small.stdout != 'small'}
    """
    with changed(lab, "infra1", "mount -t ramfs files /mnt", "umount /mnt"):
        play(tasks("infra1", text), *blob(tmp_path, 5_000_000), "-e", "ansible_remote_tmp=/mnt/tmp")
        wait_for(lambda: not lab.on("infra1", "ls -A /mnt/tmp") and not lab.processes("hopstack-agent"), 30)
    assert (tmp_path / "blob.back").read_bytes() == (tmp_path / "blob").read_bytes()
    assert (tmp_path / "blob.back").stat().st_mode & 0o777 == 0o600
