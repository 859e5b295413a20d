"""A module's script that is filled in from the cache is the one that Ansible would have built."""

import subprocess

import pytest
from fixtures import record, same_as_stock
from harness import venv

CORES = ["2.19", "2.21"]


@pytest.mark.parametrize("core", CORES)
def test_each_call_has_its_own_arguments_and_settings(player, core):
    playbook = r"""
        - hosts: infra1
          gather_facts: false
          tasks:
            - {name: Text, ping: {data: "{{ item }}"}, loop: [plain, "it's", "\"'\\\n", "é😀", "%s", "params='"]}
            - name: Limits
              command: sh -c "ulimit -n"
              loop: [500, 600, "{{ '700' }}"]
              vars: {ansible_python_module_rlimit_nofile: "{{ item }}"}
            - {name: Lower, command: sh -c "ulimit -n", vars: {ansible_python_module_rlimit_nofile: 500}}
            - {name: Higher, command: sh -c "ulimit -n", vars: {ansible_python_module_rlimit_nofile: 600}}
            - {name: Stored, ping: , vars: {ansible_module_compression: ZIP_STORED}}
            - {name: Fails to start, ping: , vars: {ansible_python_interpreter: /none}, ignore_errors: true}
    """
    ours = same_as_stock(player, playbook, "-f1", core=core, fallbacks="did not start")
    assert [ours[name]["stdout"] for name in ("Lower", "Higher")] == ["500", "600"]
    assert ours["Fails to start"]["rc"] == 127


@pytest.mark.parametrize("core", CORES)
def test_arguments_are_encoded_as_ansible_encodes_them_and_plain_ones_without_its_encoder(core):
    code = r"""
import collections, datetime, itertools, json
from ansible._internal._datatag._tags import Origin, VaultedValue
from ansible.executor import module_common
from ansible.module_utils._internal._datatag import AnsibleTagHelper
from hopstack._workers.caches import scripts

def attempt(encode, *arguments):
    try:
        return encode(*arguments)
    except TypeError as error:
        return str(error)

def by_ansible(arguments, profile):
    encoder = module_common.get_module_encoder(profile, module_common.Direction.CONTROLLER_TO_MODULE)
    return json.dumps({"ANSIBLE_MODULE_ARGS": arguments}, cls=encoder)

def forms(values):
    tags = [Origin(description="here"), VaultedValue(ciphertext="00")]
    values += [AnsibleTagHelper.tag(value, tags) for value in values]
    return [{"a": form} for value in values for form in (value, [1, value], {"b": [value]})]

class Lazy(list):
    def __iter__(self):
        return iter(["rendered"])

plain = forms(["é😀\n", "\udcff", 2**70, 1.5, float("inf"), True, None, [], {}, {1: 2, None: 3, True: 4}])
others = forms([b"bytes", {1}, (1, 2), datetime.date(2020, 1, 2)]) + [{"a": Lazy([1])}, collections.OrderedDict(a=1)]
for case in itertools.product(plain + others, ["legacy", "modern"]):
    assert attempt(scripts._encoded, *case) == attempt(by_ansible, *case), case
module_common.get_module_encoder = None
print(len([scripts._encoded(arguments, "legacy") for arguments in plain]))
"""
    assert int(subprocess.check_output([venv(core) / "bin/python", "-c", code])) == 60


@pytest.mark.parametrize("core", CORES)
def test_a_script_is_built_once_and_again_if_its_archive_is_gone(player, core):
    playbook = """
        - hosts: infra1
          gather_facts: false
          tasks:
            - {name: Many, ping: , loop: [1, 2, 3, 4]}
            - raw: rm -r {{ lookup('env', 'ANSIBLE_LOCAL_TEMP') }}/*/ansiballz_cache
              delegate_to: localhost
              connection: local
            - {name: Left to a shell, ping: , environment: {"true; second": 2}}
    """
    ours = record(player, playbook, core=core, env={"ANSIBLE_DEBUG": 1}, fallbacks="only a shell")
    assert ours["Left to a shell"]["ping"] == "pong"
    assert [ours.run.output.count(f"ANSIBALLZ: {step} module") for step in ("Creating", "using cached")] == [2, 1]


def test_an_interpreter_that_changes_while_a_script_is_built_misleads_no_later_task(player, tmp_path):
    playbook = """
        - hosts: infra1
          gather_facts: false
          vars: {python: "/usr/bin{{ '/' * item }}python3", count: "{{ files }}/{{ item }}"}
          tasks:
            - name: Fails where the interpreter has changed
              ping:
              loop: &turns [1, 2, 3, 4, 5, 6, 7, 8]
              ignore_errors: true
              vars:
                asked: "{{ lookup('pipe', 'echo >>' ~ count ~ '; wc -l <' ~ count) }}"
                ansible_python_interpreter: "{{ python if asked | int <= item else '/none' }}"
            - {name: Later, ping: , loop: *turns, vars: {ansible_python_interpreter: "{{ python }}"}}
    """
    ours = record(player, playbook, "-e", f"files={tmp_path}", fallbacks="did not start")
    assert [result["ping"] for result in ours["Later"]["results"]] == ["pong"] * 8


def test_an_unknown_compression_is_warned_of(play):
    playbook = "- {hosts: infra1, gather_facts: false, tasks: [{ping: , vars: {ansible_module_compression: ZIP}}]}\n"
    assert "Bad module compression string" in play(playbook).output
