"""`copy` and `fetch` give stock Ansible's results, whoever answers their `stat`."""

import hashlib
import os

import pytest
from fixtures import same_as_stock
from harness import NEWEST, OLDEST
from harness.faults import changed
from harness.pool import EVERY_CORE

pytestmark = pytest.mark.bears_on("unchanged_copy", "temporary_directory")


@pytest.mark.parametrize("core", EVERY_CORE)
def test_copy_and_fetch_see_every_kind_of_destination(player, lab, tmp_path, core):
    playbook = """
        - hosts: infra1
          gather_facts: false
          tasks:
            - shell: |
                rm -rf /srv/kinds; mkdir -p /srv/kinds/directory /srv/kinds/closed; cd /srv/kinds
                for name in same target 'with space' private closed/file; do printf text >"$name"; done
                echo other >other; head -c 2000000 /dev/zero >large; chmod 600 private; chmod 700 closed
                ln -s target link; ln -s nowhere dangling; ln -s . here
            - name: Plain
              copy: {content: text, dest: "/srv/kinds/{{ item }}"}
              loop: [same, other, new]
            - name: Left to the module
              copy: {content: text, dest: "/srv/kinds/{{ item }}", follow: true}
              loop: [link, dangling, here/same, with space, large]
            - {name: Kept, copy: {content: more, dest: /srv/kinds/same, force: false}}
            - {name: Into a directory, copy: {src: /etc/debian_version, dest: /srv/kinds/directory}}
            - name: Fails to copy
              copy: {content: text, dest: "/srv/kinds/{{ item }}"}
              loop: [directory, same/below, missing/below, private, closed/file]
              vars: {ansible_user: deploy}
              ignore_errors: true
            - name: Fails to fetch some
              fetch: {src: "/srv/kinds/{{ item }}", dest: "{{ fetched }}/{{ item }}", flat: true}
              loop: [same, same, link, directory, missing]
              ignore_errors: true
            - {file: {path: "{{ fetched }}", state: absent}, delegate_to: localhost, connection: local}
    """
    with changed(lab, "infra1", "", "rm -r /srv/kinds"):
        ours = same_as_stock(player, playbook, "-e", f"fetched={tmp_path}/fetched", core=core, ignore=["exception"])
    assert [item["changed"] for item in ours["Plain"]["results"]] == [False, True, True]
    # 2.16 goes without `unchanged_copy`.
    if core < "2.17":
        return
    log = lab.on("infra1", "journalctl --sync; journalctl -q -o cat -t ansible-ansible.legacy.stat -g hopstack_brief")
    assert "path=/srv/kinds/link " in log and "path=/srv/kinds/large " in log
    assert "path=/srv/kinds/same " not in log and "path=/srv/kinds/new " not in log


@pytest.mark.parametrize("core", [OLDEST, pytest.param(NEWEST, marks=pytest.mark.extra_core)])
def test_copy_under_su_has_a_directory_for_its_modules(player, core):
    playbook = """
        - hosts: infra1
          gather_facts: false
          vars: {ansible_remote_tmp: /tmp}
          tasks:
            - copy: {content: text, dest: /home/app/su}
              vars: {ansible_become: true, ansible_become_method: su, ansible_become_user: app}
              loop: [1, 2]
            - file: {path: /home/app/su, state: absent}
    """
    same_as_stock(player, playbook, core=core, fallbacks="through su")


@pytest.mark.parametrize("core", EVERY_CORE)
def test_large_files_have_the_checksums_that_stock_gives(player, lab, tmp_path, core):
    playbook = """
        - hosts: infra1
          gather_facts: false
          tasks:
            - {shell: head -c 5000000 /dev/zero >/srv/summed}
            - {name: Copy, copy: {src: "{{ blob }}", dest: /srv/summed}}
            - {name: Fetch, fetch: {src: /srv/summed, dest: "{{ blob }}.back", flat: true}, loop: [new, same]}
            - {file: {path: "{{ blob }}.back", state: absent}, delegate_to: localhost, connection: local}
    """
    content = os.urandom(4 << 20)
    (tmp_path / "blob").write_bytes(content)
    with changed(lab, "infra1", "", "rm /srv/summed"):
        ours = same_as_stock(player, playbook, "-e", f"blob={tmp_path}/blob", core=core)
    sums = {(found["checksum"], found["md5sum"]) for found in (ours["Copy"], *ours["Fetch"]["results"])}
    assert sums == {(hashlib.sha1(content).hexdigest(), hashlib.md5(content).hexdigest())}
