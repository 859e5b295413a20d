"""sudo, su and doas, for real."""

import json
import re

import pytest
from harness import CORES
from harness.scenes import (
    LANDS,
    ONE,
    TRANSFERS,
    TWO,
    blob,
    cases,
    changed,
    despite,
    failed_authentications,
    file,
    sshd,
    tasks,
)

OPS = f"""
    [cases:vars]
    ansible_host={ONE}
    ansible_user=ops
    ansible_become=yes
    ansible_become_password=ops-login
    want=root@infra1
"""
GUEST = "ansible_host=none container_name=infra1-svc1 physical_host=infra1 want=root@infra1-svc1"
SU = "ansible_become_method=su"
DOAS = "ansible_become_method=community.general.doas"


def root_password(lab, host, password):
    do = f"cp -p /etc/shadow /etc/shadow.kept; echo root:{password} | chpasswd -c SHA512"
    return changed(lab, host, do, "mv /etc/shadow.kept /etc/shadow")


def sudoers(lab, text):
    return file(lab, "infra1", "/etc/sudoers.d/test", text, "440")


def messages(result):
    reports = re.findall(r"^fatal: \[(\S+)\]: FAILED! => (.*)", result.output, re.MULTILINE)
    return {host: json.loads(report)["msg"] for host, report in reports}


def test_methods_passwords_flags_and_users(lab, play, mode, tmp_path):
    rows = f"""
        sudo
        sudo-login ansible_become_flags='-H -S -n -i'
        sudo-exe ansible_become_exe='/usr/bin/env sudo'
        sudo-unneeded ansible_user=deploy ansible_become_password=unused
        sudo-sideways ansible_become_user=app want=app@infra1
        su {SU} ansible_become_password="it's secret"
        su-login {SU} ansible_become_flags=- ansible_user=deploy ansible_become_user=ops want=ops@infra1
        doas {DOAS}
        doas-free {DOAS} ansible_user=deploy ansible_become_password= ansible_become_user=app want=app@infra1
        sudosu ansible_become_method=community.general.sudosu ansible_sudosu_alt_method=yes
        inside {GUEST} container_user=ops
    """
    transfers = TRANSFERS.replace("~/", "/var/tmp/")
    with root_password(lab, "infra1", '"it\'s secret"'):
        result = play(LANDS + transfers, *blob(tmp_path), mode=mode, inventory=cases(lab, rows + OPS))
    assert not re.search("ops-login|s secret", result.output)


def test_requiretty_carries_modules_and_large_files(lab, play, mode, tmp_path):
    rows = f"""
        password
        free ansible_user=deploy ansible_become_password=
        attach {GUEST} ansible_become=no
    """
    large = """    - command: {cmd: wc -c, stdin: "{{ 'x' * 299999 }}"}
      register: got
      failed_when: got.stdout != '300000'
    """
    with sudoers(lab, "Defaults requiretty, use_pty"):
        play(LANDS + TRANSFERS + large, *blob(tmp_path, 4_000_000), mode=mode, inventory=cases(lab, rows + OPS))


@pytest.mark.parametrize("core", [core for core in CORES if core >= "2.19"])
def test_noise_corrupts_no_result_and_draws_out_no_password(lab, play, mode, core):
    """Before 2.19, a module under su has a terminal for its input, and `cat` would wait there under stock too."""
    noise = "printf '{\"failed\": true}\\nPassword: \\n[sudo] password for ops: '; printf 'Password: ' >&2"
    rows = f"""
        login ansible_become=no want=ops@infra1
        sudo
        free ansible_user=deploy ansible_become_exe=/usr/local/bin/noisy
        su {SU} ansible_user=root ansible_become_user=app want=app@infra1
    """
    stdin = "    - {shell: cat, register: got, failed_when: got.stdout != ''}"
    with (
        file(lab, "infra1", "/usr/local/bin/noisy", f'#!/bin/sh\n{noise}; exec sudo "$@"', "755"),
        sudoers(lab, "Defaults lecture=always"),
        sshd(lab, "infra1", "Banner=/etc/issue", f'ForceCommand={noise}; eval "$SSH_ORIGINAL_COMMAND"'),
    ):
        result = play(LANDS + stdin, "-e", "ansible_port=2222", mode=mode, core=core, inventory=cases(lab, rows + OPS))
    assert "ops-login" not in result.output


def test_each_delegate_of_a_loop_has_its_own_method_and_password(lab, play, mode):
    rows = f"""
        first ansible_host={ONE} ansible_user=ops ansible_become_password=ops-login
        second ansible_host={TWO} ansible_user=ops {SU} ansible_become_password=other
    """
    text = """
        - command: id -un
          become: true
          run_once: true
          delegate_to: "{{ item }}"
          loop: [first, second, first]
          register: got
          failed_when: got.stdout != 'root'
    """
    before = [failed_authentications(lab, host) for host in ("infra1", "infra2")]
    with root_password(lab, "infra2", "other"):
        play(tasks("cases", text), mode=mode, inventory=cases(lab, rows))
    assert [failed_authentications(lab, host) for host in ("infra1", "infra2")] == before


def test_custom_translated_and_wrapped_prompts(lab, play):
    """`wrapped` puts text around the prompt, as sudo-rs does."""
    wrapper = '#!/bin/bash\nexec sudo "${@/#\\[sudo via*/[sudo: &] Password: }"'
    rows = f"""
        sudo
        wrapped ansible_become_exe=/usr/local/bin/wrapped
        su {SU} ansible_user=deploy ansible_become_user=ops want=ops@infra1
        doas {DOAS}
    """
    with (
        file(lab, "infra1", "/usr/local/bin/wrapped", wrapper, "755"),
        sudoers(lab, 'Defaults passprompt="Say it: ", pwfeedback, requiretty'),
        sshd(lab, "infra1", "SetEnv=LC_ALL=fr_FR.UTF-8"),
    ):
        play(LANDS, "-e", "ansible_port=2222", inventory=cases(lab, rows + OPS))


def test_a_wrong_password_is_tried_once_and_gets_stocks_message(lab, start, play, mode):
    rows = f"""
        sudo
        french ansible_port=2222
        su {SU}
        doas {DOAS}
        missing ansible_become_password=
        nobody ansible_user=deploy ansible_become_user=ghost
        right ansible_become_password=ops-login
    """
    inventory = cases(lab, rows + OPS.replace("ops-login", "wrong"))
    before = failed_authentications(lab, "infra1")
    with sshd(lab, "infra1", "SetEnv=LC_ALL=fr_FR.UTF-8"):
        result = despite(
            start(LANDS, mode=mode, inventory=inventory), ("sudo", "french", "su", "doas", "missing", "nobody"), 2
        )
    assert failed_authentications(lab, "infra1") - before == 4
    ours = messages(result)
    assert ours.pop("french") == ours["sudo"]
    assert "Incorrect sudo password" in ours["sudo"]
    lab.wait_until_clean(5)
    env = {"ANSIBLE_SSH_ARGS": "-o UserKnownHostsFile=/dev/null"}
    assert ours == messages(play(LANDS, "-l", ",".join(ours), mode="stock", inventory=inventory, env=env, expect=2))
    # Stock Ansible leaves its directory after a wrong password.
    lab.on("infra1", "rm -rf ~ops/.ansible/tmp/ansible-tmp-*[0-9]")


def test_an_asked_password_and_a_rule_for_sh_alone_are_enough(lab, play, tmp_path):
    (tmp_path / "password").write_text("ops-login\n")
    rows = f"""
        host ansible_host={ONE} ansible_user=ops ansible_become=True want=root@infra1
        guest ansible_user=ops container_name=infra1-svc1 physical_host=infra1 want=root@infra1-svc1
        fronted ansible_host={TWO} hopstack_via=app@host want=root@infra2
    """
    with sudoers(lab, "ops ALL=(ALL) !ALL, /bin/sh"):
        play(LANDS, "--become-password-file", tmp_path / "password", inventory=cases(lab, rows))
