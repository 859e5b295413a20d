"""rsync follows the route."""

import pytest
from fixtures import record, same_as_stock
from harness import venv
from harness.pool import EVERY_CORE

ROUTES = """
    [all:vars]
    ansible_user=root
    ansible_ssh_private_key_file={key}
    ansible_python_interpreter=/usr/bin/python3
    [targets]
    direct ansible_host=10.213.0.11 node=infra1 owner=root
    hidden ansible_host=10.213.0.12 node=infra2 owner=app hopstack_via=direct ansible_user=deploy
    inside container_name=infra1-svc1 physical_host=direct node=infra1-svc1 owner=app
    asking container_name=infra1-svc2 physical_host=direct node=infra1-svc2 owner=app container_user=ops
"""


@pytest.fixture
def tree(lab, tmp_path):
    for name in ("a", "b c"):
        (tmp_path / "source" / name).mkdir(parents=True)
        (tmp_path / "source" / name / "file").write_text(name)
    yield tmp_path
    for node in ("infra1", "infra2", "infra1-svc1", "infra1-svc2"):
        lab.on(node, "rm -rf /tmp/synced")


def test_push_and_pull_along_every_route(player, lab, tree, mode):
    playbook = """
        - hosts: targets
          gather_facts: false
          become: "{{ owner != 'root' }}"
          become_user: "{{ owner }}"
          vars: {ansible_become_password: ops-login}
          tasks:
            - ansible.posix.synchronize:
                {src: "{{ tree }}/source/{{ item }}", dest: /tmp/synced/, archive: false, recursive: true}
              loop: [a, b c]
            - shell: echo $(hostname) $(stat -c %U a/file) >where
              args: {chdir: /tmp/synced}
            - ansible.posix.synchronize: {mode: pull, src: /tmp/synced/, dest: "{{ tree }}/{{ node }}"}
            - name: Fails with the wrong user
              ansible.posix.synchronize: {src: "{{ tree }}/source/", dest: /tmp/synced/}
              become_user: nobody-at-all
              ignore_errors: true
              become: true
    """
    ours = record(player, playbook, "-e", f"tree={tree}", mode=mode, inventory=ROUTES.format(key=lab.key))
    for node, owner in {"infra1": "root", "infra2": "app", "infra1-svc1": "app", "infra1-svc2": "app"}.items():
        assert (tree / node / "where").read_text() == f"{node} {owner}\n"
        assert (tree / node / "b c/file").read_text() == "b c"
    assert all("unknown user" in result["msg"] for result in ours.every("Fails with the wrong user").values())


@pytest.mark.parametrize("core", EVERY_CORE)
def test_results(player, tree, core):
    playbook = """
        - hosts: infra1
          gather_facts: false
          module_defaults: {ansible.posix.synchronize: {rsync_opts: [--exclude=a]}}
          tasks:
            - {name: Pushed, ansible.posix.synchronize: {src: "{{ tree }}/source/", dest: /tmp/synced/}, loop: [1, 2]}
            - {name: Listed, command: ls /tmp/synced}
            - &as_app
              name: Fails outside the group
              ansible.posix.synchronize: {src: "{{ tree }}/source/b c/file", dest: /tmp/synced/, archive: false}
              become: true
              become_user: app
              ignore_errors: true
            - shell: chgrp adm /tmp/synced; chmod g+w /tmp/synced; gpasswd -a app adm
            - {<<: *as_app, name: Inside the group}
            - shell: rm -r /tmp/synced; gpasswd -d app adm
    """
    # The command names the remote shell, and rsync's complaint names a random file.
    ours = same_as_stock(
        player, playbook, "-e", f"tree={tree}", core=core, ignore=["cmd", "msg", "exception", "invocation"]
    )
    assert [item["changed"] for item in ours["Pushed"]["results"]] == [True, False]
    assert ours["Pushed"]["results"][0]["stdout_lines"][-1] == "<f+++++++++ b c/file"
    assert ours["Listed"]["stdout"] == "b c"


def test_a_docker_task_that_is_left_as_it_is(play, tree):
    """The action then uses `docker exec` itself. This `docker` runs rsync's far end on the spot."""
    (tree / "docker").write_text('#!/bin/sh\nwhile [ "$1" != rsync ]; do shift; done; exec "$@"\n')
    (tree / "docker").chmod(0o755)
    playbook = """
        - hosts: box
          gather_facts: false
          tasks:
            - ansible.posix.synchronize: {src: "{{ tree }}/source/", dest: "{{ tree }}/copy", rsync_opts: [--rsh=ssh]}
    """
    inventory = "box ansible_connection=community.docker.docker ansible_python_interpreter=/usr/bin/python3\n"
    env = {"PATH": f"{tree}:{venv('2.19')}/bin:/usr/bin:/bin"}
    play(playbook, "-e", f"tree={tree}", inventory=inventory, env=env, modules=False)
    assert (tree / "copy/b c/file").read_text() == "b c"


def test_a_host_that_cannot_be_reached_gives_a_result(player, tree):
    playbook = """
        - hosts: infra1
          gather_facts: false
          tasks:
            - name: Refused
              ansible.posix.synchronize: {src: "{{ tree }}/source/", dest: /tmp/synced/}
              vars: {ansible_port: 9}
              register: pushed
              failed_when: pushed.rc == 0
    """
    ours = same_as_stock(player, playbook, "-e", f"tree={tree}", modules=False, ignore=["msg", "rc", "exception"])
    assert "Connection refused" in ours["Refused"]["msg"]
