"""From ansible-core 2.22 on, a secret that is registered is masked in all later output, and in hopstack's own."""

import json

import pytest
from fixtures import record
from harness import CORES
from harness.pool import LOCAL, counts, write
from harness.scenes import tasks

pytestmark = [
    pytest.mark.bears_on("pool", "no_wrapper"),
    pytest.mark.parametrize("core", [core for core in CORES if core >= "2.22"]),
]


def test_every_worker_knows_a_secret_that_one_has_registered(play, tmp_path, core):
    """Only the worker itself can mask a value for the filter. The first task has started all four."""
    files = {
        "library/issue.py": """
            from ansible.module_utils.basic import AnsibleModule
            from ansible.module_utils.secrets import register_secret
            AnsibleModule({}).exit_json(token=register_secret("from-" + "module"))
            """,
        "play.yml": """
            - hosts: all
              gather_facts: false
              tasks:
                - command: sleep 1
                - {set_fact: {one: "{{ ('from-' ~ 'filter') | register_secret }}"}, run_once: true}
                - {issue: , register: two, run_once: true}
                - assert:
                    that: (one ~ ' ' ~ two.token ~ lookup('pipe', 'sleep 1')) | mask_secrets('x') == 'x x'
                - debug: {msg: "{{ one }} {{ two.token }}"}
            """,
    }
    result = play(write(tmp_path, files), "-vvv", inventory=LOCAL, core=core)
    assert counts(result) == (14, 4)
    assert result.output.count('"msg": "$REDACTED$ $REDACTED$"') == 4
    assert "from-filter" not in result.output and "from-module" not in result.output


@pytest.mark.parametrize("off", ["", "no_wrapper"])
def test_a_module_knows_the_secrets_in_its_arguments_and_no_others(player, core, off):
    text = r"""
        - set_fact: {secret: "{{ odd | register_secret }}"}
          vars: {odd: "it's \"é\"\n\\ 😀"}
        - name: Masked
          snippet: &mask
            code: from ansible.module_utils.secrets import mask_secrets
            value: mask_secrets(bytes.fromhex("{{ secret.encode().hex() }}").decode()) == "$REDACTED$"
          args: {}
        - name: Masked
          snippet: {<<: *mask, code: "from ansible.module_utils.secrets import mask_secrets\nr'''{{ secret }}'''"}
        - {name: Masked, snippet: *mask}
    """
    ours = record(player, tasks("infra1", text), core=core, env={"HOPSTACK_DISABLE": off})
    assert ours.values("Masked") == [False, True, False]


def test_the_logs_and_the_profile_mask_it(play, tmp_path, core, mode):
    text = """
        - set_fact: {who: "{{ ('dep' ~ 'loy') | register_secret }}"}
        - {name: "As {{ who }}", ping: , vars: {ansible_user: "{{ who }}"}}
        - set_fact: {front: "{{ ('infra' ~ 2) | register_secret }}"}
        - {ping: , vars: {hopstack_via: "{{ front }}"}}
        - {ping: , become: true, become_user: "{{ who }}"}
        - {ping: , vars: {ansible_python_interpreter: "/{{ who }}/python"}, ignore_errors: true}
    """
    files = {name: tmp_path / name for name in ("HOPSTACK_BROKER_LOG", "HOPSTACK_PROFILE_TRACE")}
    env = {**files, "ANSIBLE_CALLBACKS_ENABLED": "hopstack.core.profile"}
    result = play(tasks("infra1", text), "-vvv", mode=mode, core=core, env=env, fallbacks="did not start")
    for written in (result.output, repr(result.calls), *(path.read_text() for path in files.values())):
        assert "REDACTED" in written and "deploy" not in written and "infra2" not in written


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_compare_masks_it_and_still_tells_two_secrets_apart(programs, core, form):
    text = """
        - name: Earlier
          shell: grep -q hopstack-agen[t] /proc/$PPID/cmdline && echo r''ed || echo b''lue
          register: got
        - set_fact: {secret: "{{ (got.stdout ~ 'fish\\\\nand ' ~ got.stdout ~ 'chips') | register_secret }}"}
        - {name: "Later", command: "echo '{{ secret }}'"}
        - set_fact: {short: "{{ got.stdout | register_secret }}"}
    """
    programs.write("play.yml", tasks("infra1", text))
    done = programs.run("hopstack", "compare", "play.yml", "--apply", *form, core=core, expect=1)
    said = (done.stdout + done.stderr).decode()
    assert "Earlier" in said and "Later" in said and "$REDACTED$" in said
    assert not any(word in said for word in ("blue", "redfish", "redchips"))
    assert not form or json.loads(done.stdout)["verdict"] == "different"
    programs.lab.wait_until_clean(30)


def test_a_secret_in_the_name_of_a_fact_makes_no_difference(programs, core):
    text = """
        - set_fact: {user: "{{ 'ansible' | register_secret }}"}
        - setup: {gather_subset: ["!all"]}
    """
    programs.write("play.yml", tasks("infra1", text))
    assert "No difference in 2 results" in programs.output("hopstack", "compare", "play.yml", core=core)
    programs.lab.wait_until_clean(30)
