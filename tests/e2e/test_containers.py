"""Container connections by their usual names, against the real runtimes."""

import os
import re
import shutil
from contextlib import closing

import pytest
from harness import Lab, Player, cluster, runtimes, venv
from harness.debs import DEBS, base_tree
from harness.scenes import LANDS, ONE, TRANSFERS, blob, cases, changed, named, script, tasks

USUAL = {
    "docker": "community.docker.docker",
    "podman": "containers.podman.podman",
    "lxd": "community.general.lxd",
    "incus": "community.general.incus",
    "machinectl": "mitogen_machinectl",
    "buildah": "containers.podman.buildah",
}


def test_lxc_by_every_name(lab, play, mode, tmp_path):
    lxc, setns = named(mode, "community.general.lxc"), named(mode, "setns")
    tool = script(tmp_path / "attach", f'echo used >{tmp_path}/used; exec lxc-attach "$@"')
    rows = f"""
        aio1 ansible_connection={lxc} want=root@aio1
        short ansible_connection={named(mode, "lxc")} ansible_host=wrong ansible_lxc_host=aio1 want=root@aio1
        far ansible_connection={lxc} ansible_host=infra1-svc1 hopstack_via=infra1 want=root@infra1-svc1
        near ansible_connection={setns} mitogen_container_name=aio1 mitogen_lxc_attach_path={tool} want=root@aio1
        app ansible_connection={setns} ansible_host=infra2-svc1 mitogen_via=infra2 ansible_user=app want=app@infra2-svc1
        [cases:vars]
        mitogen_kind=lxc
    """
    play(LANDS + TRANSFERS, *blob(tmp_path), mode=mode, inventory=cases(lab, rows))
    assert (tmp_path / "used").exists()


def test_each_connection_has_the_transport_name_of_its_original(lab, programs, play, mode, tmp_path):
    """Actions such as `synchronize` and `reboot` choose their way by it."""
    code = (
        "import sys; from ansible.plugins import loader; loader.init_plugin_loader()\n"
        "for name in sys.argv[1:]: print(loader.connection_loader.get(name, class_only=True).transport)"
    )
    originals = [
        "ssh",
        "local",
        "community.general.lxc",
        "community.general.chroot",
        "kubernetes.core.kubectl",
        *(name for name in USUAL.values() if "." in name),
    ]
    theirs = programs.output("python", "-c", code, *originals).split()
    assert len(set(theirs)) == len(originals)
    (tmp_path / "peek.py").write_text(
        "from ansible.plugins.action import ActionBase\n"
        "class ActionModule(ActionBase):\n"
        "    def run(self, tmp=None, task_vars=None):\n"
        "        return {'transport': self._connection.transport, 'source': type(self._connection).__module__}\n"
    )
    rows = "".join(
        f"as-{want} ansible_connection={named(mode, name)} want={want}\n"
        for name, want in zip(originals, theirs, strict=True)
    )
    text = """
        - {peek: {}, register: got}
        - assert: {that: [got.transport == want, "'hopstack' in got.source"]}
    """
    env = {"ANSIBLE_ACTION_PLUGINS": tmp_path}
    result = play(tasks("cases", text), mode=mode, inventory=cases(lab, rows), env=env, modules=False)
    assert result.output.count("All assertions passed") == len(originals)


def test_raw_script_copy_and_fetch_need_nothing_but_sh(lab, play, mode, tmp_path):
    """The copy and fetch actions ask a module for checksums, so an action of our own moves the files."""
    (tmp_path / "move.py").write_text(
        "from ansible.plugins.action import ActionBase\n"
        "class ActionModule(ActionBase):\n"
        "    def run(self, tmp=None, task_vars=None):\n"
        "        getattr(self._connection, self._task.args['how'])(*self._task.args['paths'])\n"
        "        return {}\n"
    )
    blob(tmp_path)
    text = f"""
        - raw: echo $(id -un)@$(hostname); echo err >&2; exit 3
          register: got
          failed_when: got.rc != 3 or got.stdout_lines[0] != 'root@' ~ inventory_hostname
        - script: {script(tmp_path / "who", "echo $1 $(id -un)")} word
          become: true
          become_user: root
          register: got
          failed_when: got.stdout | trim != 'word root'
        - move: {{how: put_file, paths: [{tmp_path}/blob, "/tmp/a b"]}}
        - move: {{how: fetch_file, paths: ["/tmp/a b", "{tmp_path}/{{{{ inventory_hostname }}}}"]}}
        - raw: rm "/tmp/a b"
    """
    hide = ("mv /usr/bin/python3.11 /usr/bin/hidden", "mv /usr/bin/hidden /usr/bin/python3.11")
    with changed(lab, "infra2", *hide), changed(lab, "infra2-svc1", *hide), changed(lab, "infra1-svc1", *hide):
        playbook = tasks("infra2:infra2-svc1:infra1-svc1", text) + tasks("infra2-svc2", "- ping:")
        play(playbook, mode=mode, env={"ANSIBLE_ACTION_PLUGINS": tmp_path})
    for host in ("infra2", "infra2-svc1", "infra1-svc1"):
        assert (tmp_path / host).read_bytes() == (tmp_path / "blob").read_bytes()


@pytest.mark.parametrize("where", ["localhost", "infra1"])
def test_a_chroot_is_left_before_it_is_unmounted(lab, play, mode, where, tmp_path):
    """Each run has mounts of its own, so the play makes the image. Stock Ansible runs the one that it can reach."""
    base = "/opt/base" if where == "infra1" else base_tree() / "root"
    image = "/mnt/image" if where == "infra1" else tmp_path / "image"
    make = f"""
        - shell: |
            set -e; mkdir -p {image}; mount -t tmpfs none {image}; cd {image}
            mkdir usr etc root dev tmp; ln -s usr/bin usr/lib usr/lib64 usr/sbin .
            mount --bind -o ro {base}/usr usr; cp {base}/etc/passwd {base}/etc/group etc; mknod -m 666 dev/null c 1 3
            echo inside >mark
    """
    work = """
        - {command: cat /mark, register: got, failed_when: got.stdout != 'inside'}
        - {copy: {content: text, dest: /root/note}}
        - {fetch: {src: /root/note, dest: "{{ playbook_dir }}/note", flat: true}}
        - {raw: cat /root/note; pwd, register: got, failed_when: got.stdout | trim != 'text/'}
    """
    playbook = tasks(where, make) + tasks("image", work) + tasks(where, f"- shell: umount {image}/usr {image}")
    for engine in [mode, "stock"] if where == "localhost" else [mode]:
        name = named("hopstack" if engine == "stock" else mode, "community.general.chroot")
        via = "hopstack_via=infra1" if where == "infra1" else ""
        result = play(
            playbook, mode=engine, inventory=cases(lab, f"image ansible_connection={name} ansible_host={image} {via}")
        )
        assert engine == "stock" or any("chroot" in call.route for call in result.modules)


@pytest.fixture(scope="module")
def site(lab):
    site, keep = Lab(f"{lab.name}-runtimes"), os.environ.get("LAB_KEEP") == "1"
    DEBS.mkdir(exist_ok=True)
    try:
        if not (keep and site.is_up()):
            site.up(1, 0, share=(DEBS,))
        yield site
    finally:
        if not keep:
            site.down()


@pytest.fixture(scope="module", params=USUAL)
def runtime(request, site):
    runtimes.start(site, request.param)
    return request.param


@pytest.fixture
def play_there(site, tmp_path):
    path = f"{runtimes.clients(site, tmp_path)}:{venv('2.19')}/bin:{os.environ['PATH']}"
    with closing(Player(site)) as player:
        yield lambda *args, **options: player.play(*args, env={"PATH": path}, **options)


@pytest.mark.slow
def test_runtime(site, runtime, play_there, mode, tmp_path):
    box, usual, setns = f"{runtime}-box", named(mode, USUAL[runtime]), named(mode, "setns")
    usual = usual.replace("core.mitogen_", "core.")
    by_setns = (
        f"setns ansible_connection={setns} mitogen_kind={runtime} mitogen_via=login ansible_user=app want=app@{box}"
    )
    rows = f"""
        far ansible_connection={usual} hopstack_via=infra1 want=root@{box}
        user ansible_connection={usual} hopstack_via=root@login ansible_user=app want=app@{box}
        {by_setns if runtime != "buildah" else ""}
        {f"near ansible_connection={usual} want=root@{box}" if runtime != "machinectl" else ""}
        [cases:vars]
        ansible_host={box}
        [others]
        login ansible_host={ONE} ansible_user=deploy
        absent ansible_connection={usual} hopstack_via=infra1
    """
    absent = """
        - {raw: id, ignore_unreachable: true, register: got}
        - assert: {that: [got.unreachable, "'absent (' in got.msg", "'cannot enter the container' in got.msg"]}
    """
    become = "- {command: id -un, become: true, become_user: app, become_method: su, register: got}\n"
    become += "- assert: {that: got.stdout == 'app'}"
    playbook = LANDS + TRANSFERS + tasks("absent", absent) + tasks("far", become)
    play_there(playbook, *blob(tmp_path), mode=mode, inventory=cases(site, rows))


OPTIONS = {
    "docker": "ansible_docker_user=app ansible_docker_working_dir=/etc "
    "ansible_docker_extra_args='--log-level error' ansible_docker_extra_env=\"{'MARK': 'a b'}\"",
    "podman": "ansible_user=app ansible_podman_extra_args='--log-level error' ansible_podman_executable=podman",
    "lxd": "ansible_user=app ansible_lxd_host=lxd-other.example ansible_lxd_project=second ansible_lxd_remote=local",
    "incus": "ansible_user=app ansible_incus_host=incus-other.example ansible_incus_project=second",
}


@pytest.mark.slow
def test_options_mean_what_they_mean_to_the_original(site, runtime, play_there, tmp_path):
    if runtime not in OPTIONS:
        pytest.skip("Ansible has no connection for this runtime")
    inventory = cases(site, f"{runtime}-box ansible_connection={USUAL[runtime]} {OPTIONS[runtime]}")
    text = """
        - shell: echo $(id) $(hostname) ${PWD%%/ansible-moduletmp*} $HOME $PATH $MARK $(grep CapBnd /proc/self/status)
          register: got
        - debug: {msg: "<{{ got.stdout }}>"}
    """
    if runtime == "podman":
        # Its plugin uploads a module with `podman cp`, and the client cannot see the controller's files from its host.
        text = text.replace("shell: ", "raw: sh -c '").replace("status)", "status)'")
    ours, theirs = (
        play_there(tasks("cases", text), mode=mode, inventory=inventory, modules=runtime != "podman")
        .output.partition("<uid=")[2]
        .partition(">")[0]
        for mode in ("hopstack", "stock")
    )
    assert "(app)" in ours
    assert ours == theirs

    if runtime == "podman":
        # Later releases of the collection have these. The installed one has not, and so would ignore them.
        later = "-e", '{"ansible_podman_working_directory": "/etc", "ansible_podman_extra_env": {"MARK": "a b"}}'
        playbook = tasks("cases", "- {raw: echo $PWD $MARK, register: got, failed_when: got.stdout | trim != want}")
        ours = "-e", "ansible_connection=hopstack.core.podman want='/etc a b'"
        play_there(playbook, *later, *ours, inventory=inventory, modules=False)
        play_there(playbook, *later, "-e", "want=/", inventory=inventory, fallbacks="is set", modules=False)

    if runtime in ("lxd", "incus"):
        playbook = tasks("cases", "- {command: id -un, register: got, failed_when: got.stdout != 'app'}")
        foreign = ("-e", f"{runtime}_become_method=/usr/bin/su")
        result = play_there(playbook, *foreign, inventory=inventory, fallbacks="_become_method is set", modules=False)
        assert [call.kind for call in result.calls] == ["declined"]
        result = play_there(
            playbook, *foreign, "-e", "hopstack_via=infra1", inventory=inventory, expect=4, modules=False
        )
        assert f"has hopstack_via, which {USUAL[runtime]} cannot follow" in result.output


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("micromamba"), reason="the cluster's programs come from conda-forge")
def test_kubectl_does_what_the_original_does(site, play_there, tmp_path):
    cluster.install()
    runtimes.start(site, "kubectl")
    rows = """
        kubectl-box
        named ansible_kubectl_pod=other ansible_kubectl_namespace=second ansible_kubectl_container=other
        extra ansible_host=other ansible_kubectl_extra_args='-n second' ansible_kubectl_context=lab
        [cases:vars]
        ansible_connection=kubernetes.core.kubectl
        want=root@infra1
    """
    text = """
        - {shell: echo $MARK $(id) $HOME $PATH, register: module}
        - {raw: echo out; echo err >&2; exit 3, register: command, failed_when: false}
        - debug: {msg: "<{{ inventory_hostname }} {{ module.stdout }} {{ command.rc }} {{ command.stderr_lines }}>"}
    """
    ours, theirs = (
        play_there(LANDS + TRANSFERS + tasks("cases", text), *blob(tmp_path), mode=mode, inventory=cases(site, rows))
        for mode in ("hopstack", "stock")
    )
    found = sorted(re.findall("<(.* uid=.*)>", ours.output))
    assert [line.split()[1] for line in found] == ["second", "first", "second"]
    assert found == sorted(re.findall("<(.* uid=.*)>", theirs.output))

    inventory = cases(site, rows)
    assert "kubectl" in play_there(LANDS, "-l", "named", inventory=inventory + "hopstack_via=infra1").calls[0].route
    token = "-e", "ansible_kubectl_token=lab", "-l", "named"
    result = play_there(LANDS, *token, inventory=inventory, fallbacks="kubectl_token is set", modules=False)
    assert [call.kind for call in result.calls] == ["declined"]
