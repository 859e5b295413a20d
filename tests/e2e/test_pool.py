"""The strategies' long-lived workers, and their caches."""

import json
import os
import re
import select
import signal
import subprocess
import termios
import textwrap

import pytest
from harness import CORES, NEWEST, OLDEST, venv, wait_for
from harness.calls import read_calls
from harness.paths import release
from harness.pool import EVERY_CORE, LOCAL, WITH_WARNINGS, counts, local, write

pytestmark = pytest.mark.bears_on("pool", "other_hosts", "compiled_jinja", "facts")


@pytest.mark.parametrize("core", CORES)
def test_short_tasks_includes_and_roles_cost_no_fork(play, tmp_path, core):
    files = {
        "play.yml": """
            - hosts: all
              gather_facts: false
              tasks:
                - ping:
                - include_role: {name: part}
                  loop: [1, 2, 3]
                - assert: {that: total | int == 6}
            """,
        "roles/part/defaults/main.yml": "total: 0",
        "roles/part/tasks/main.yml": "[{debug: {}, when: false}, {include_tasks: add.yml}, {debug: {var: total}}]",
        "roles/part/tasks/add.yml": "[{set_fact: {total: '{{ total | int + item }}'}}]",
    }
    result = play(write(tmp_path, files), "-vvv", "-f2", inventory=LOCAL, core=core)
    assert counts(result) in ((60, 1), (60, 2))


@pytest.mark.parametrize("core", WITH_WARNINGS)
def test_each_task_that_reads_a_host_with_a_reserved_name_has_the_warning(play, core):
    playbook = """
        - hosts: h1
          gather_facts: false
          tasks:
            - ping:
            - {debug: {msg: "{{ hostvars.h2.tags }} {{ hostvars.h3.inventory_hostname }}"}, register: first}
            - {debug: {msg: "{{ hostvars.h2.tags }} {{ hostvars.h3.inventory_hostname }}"}, register: second}
            - assert: {that: [first.warnings | length == 1, second.warnings == first.warnings]}
        """
    for mode in ("stock", "hopstack"):
        result = play(playbook, "-vvv", inventory=f"{LOCAL}h2 tags=web\n", mode=mode, core=core)
    assert counts(result) == (4, 1)


NOISY = """
    from ansible.plugins.action import ActionBase
    from ansible.plugins.lookup import LookupBase
    from ansible.utils.display import Display
    Display().warning("imported")
    class ActionModule(ActionBase):
        run = lambda self, tmp=None, task_vars=None: {}
    class LookupModule(LookupBase):
        run = lambda self, terms, variables=None: ["found"]
    class FilterModule:
        filters = tests = lambda self: {"old": lambda value: True}
    TestModule = FilterModule
    """
ACME = "collections/ansible_collections/acme/set/plugins"
# The main process renders a task's name, and so imports the plugin before the task starts.
USES = {
    "action_plugins": "old: ",
    f"{ACME}/action": "acme.set.old: ",
    f"{ACME}/lookup": """name: &text "{{ lookup('acme.set.old') }}", debug: {msg: *text}""",
    f"{ACME}/filter": 'name: &text "{{ 1 | acme.set.old }}", debug: {msg: *text}',
    f"{ACME}/test": 'name: &text "{{ 1 is acme.set.old }}", debug: {msg: *text}',
}


@pytest.mark.parametrize("core", ["2.19", NEWEST])
@pytest.mark.parametrize("place", USES, ids=os.path.basename)
def test_what_a_plugin_says_when_it_is_imported_is_no_part_of_a_result(play, tmp_path, place, core):
    files = {
        f"{place}/old.py": NOISY,
        "play.yml": f"""
            - hosts: h1
              gather_facts: false
              tasks:
                - ping:
                - {{{USES[place]}, register: result}}
                - assert: {{that: "'warnings' not in result"}}
            """,
    }
    playbook, env = write(tmp_path, files), {"HOPSTACK_SAFE_PLUGINS": "old, acme.*"}
    for mode in ("stock", "hopstack"):
        result = play(playbook, "-vvv", inventory=LOCAL, core=core, mode=mode, env=env)
        assert result.output.count("[WARNING]: imported") == 1
    assert counts(result) == (3, 2)


COUNTERS = {
    "action_plugins/count.py": """
        from ansible.plugins.action import ActionBase
        class ActionModule(ActionBase):
            runs = 0
            def run(self, tmp=None, task_vars=None):
                ActionModule.runs += 1
                return {"runs": ActionModule.runs}
        """,
    "lookup_plugins/count.py": """
        from ansible.plugins.lookup import LookupBase
        class LookupModule(LookupBase):
            runs = 0
            def run(self, terms, variables=None, **options):
                LookupModule.runs += 1
                return [str(LookupModule.runs)]
        """,
    "play.yml": """
        - hosts: all
          gather_facts: false
          tasks:
            - ping:
            - count:
              register: action
            - set_fact: {looked_up: "{{ lookup('count') }}"}
            - debug: {msg: "counted {{ action.runs }} {{ looked_up }}"}
        """,
}


@pytest.mark.parametrize(
    ("safe", "expected"), [("", ["1 1"] * 4), ("other.*, count", ["1 1", "2 2", "3 3", "4 4"])], ids=["unknown", "safe"]
)
def test_a_worker_is_reused_only_after_safe_plugins(play, tmp_path, safe, expected):
    result = play(write(tmp_path, COUNTERS), "-vvv", "-f1", inventory=LOCAL, env={"HOPSTACK_SAFE_PLUGINS": safe})
    assert re.findall(r'"msg": "counted (.*)"', result.output) == expected
    assert ("count is not in safe_plugins" in result.output) == (not safe)


def test_the_action_that_has_config_templates_name_is_safe_without_a_setting(play, tmp_path):
    action = "collections/ansible_collections/openstack/config_template/plugins/action/config_template.py"
    files = {
        action: COUNTERS["action_plugins/count.py"],
        "play.yml": "[{hosts: all, gather_facts: false, tasks: [ping: , openstack.config_template.config_template: ]}]",
    }
    result = play(write(tmp_path, files), "-vvv", "-f1", inventory=LOCAL)
    assert re.findall(r'"runs": (\d)', result.output) == ["1", "2", "3", "4"]


@pytest.mark.parametrize("strategy", ["linear", "free", "host_pinned"])
def test_forks_and_throttle_bound_what_runs_at_once(play, tmp_path, strategy):
    # Each call waits until `width` are running, so it fails if fewer do, and reports if more do.
    playbook = """
        - hosts: all
          gather_facts: false
          strategy: hopstack.core.STRATEGY
          vars:
            meet: |
              mkdir -p {{ place }} && cd {{ place }} && touch in.$$
              ls in.* | wc -l
              until [ $(ls | wc -l) -ge {{ width }} ]; do sleep 0.05; done
              sleep {{ linger | default(0) }}
              mv in.$$ out.$$
          tasks:
            - shell: "{{ meet }}"
              vars: {place: "{{ directory }}/forks", width: 3}
              timeout: 60
              register: running
              failed_when: running.stdout | int > 3
            - shell: "{{ meet }}"
              vars: {place: "{{ directory }}/throttle", width: 2, linger: 0.5}
              throttle: 2
              timeout: 60
              register: running
              failed_when: running.stdout | int > 2
        """
    result = play(playbook.replace("STRATEGY", strategy), "-vvv", "-f3", "-e", f"directory={tmp_path}", inventory=LOCAL)
    assert counts(result) == (8, 3)


@pytest.mark.parametrize("core", EVERY_CORE)
def test_no_cache_holds_a_rendered_value_or_a_changed_file(play, tmp_path, core):
    files = {
        "play.yml": r"""
            - hosts: h1
              gather_facts: false
              vars: {shared: [1]}
              tasks:
                - set_fact: {draws: "{{ draws | default([]) + [draw] }}"}
                  vars: {draw: "{{ 1000000000 | random }}"}
                  loop: [1, 2, 3]
                - assert: {that: draws | unique | length == 3}
                - debug: {msg: "{% set _ = shared.append(2) %}{{ shared }}"}
                - debug: {msg: "{% set _ = vars.shared.append(3) %}{{ shared }}"}
                - assert: {that: "shared == [1]"}
                - include_tasks: change.yml
                  loop: [1, 2]
                - template: {src: syntax.j2, dest: "{{ playbook_dir }}/braces"}
                - template:
                    src: syntax.j2
                    dest: "{{ playbook_dir }}/angles"
                    variable_start_string: "<<"
                    variable_end_string: ">>"
            """,
        "change.yml": """
            - copy: {content: "value: {{ item }}", dest: "{{ playbook_dir }}/changing.yml"}
            - include_vars: "{{ playbook_dir }}/changing.yml"
            - assert:
                that:
                  - value == item
                  - (lookup('template', playbook_dir ~ '/changing.yml') | from_yaml).value == item
                  - (lookup('file', playbook_dir ~ '/changing.yml') | from_yaml).value == item
            """,
        "syntax.j2": "{{ 1 }} << 2 >>",
    }
    play(write(tmp_path, files), inventory=LOCAL, core=core)
    assert ((tmp_path / "braces").read_text(), (tmp_path / "angles").read_text()) == ("1 << 2 >>", "{{ 1 }} 2")


@pytest.mark.parametrize("core", EVERY_CORE)
def test_one_worker_sees_what_each_fork_would(play, tmp_path, core):
    files = {
        "play.yml": """
            - hosts: h1
              gather_facts: false
              tasks:
                - debug: {msg: "{{ hostvars.h2.late | d('none') }} {{ hostvars.h3.ansible_facts }}"}
                - copy: {content: "late: 1", dest: "{{ playbook_dir }}/host_vars/h2.yml"}
                - command: ansible -i {{ inventory_file }} h3 -m set_fact -a 'cacheable=yes stored={{ item }}'
                  loop: [a, b]
                  changed_when: hostvars.h3.ansible_facts.stored is defined
                - assert: {that: [hostvars.h2.late == 1, hostvars.h3.ansible_facts.stored == 'b']}
                - {ping: , delegate_to: 127.0.0.1}
                - {set_fact: {given: 1}, delegate_to: localhost, delegate_facts: true}
                - assert: {that: hostvars.localhost.given == 1}
                - add_host: {name: h1, added: 1}
                - assert: {that: added == 1}
                - include_tasks: later.yml
                - assert: {that: answer.ping == 'grouped'}
            """,
        "host_vars/h1.yml": "{}",
        "later.yml": "[{ping: , register: answer, module_defaults: {group/acme.set.all: {data: grouped}}}]",
        "collections/ansible_collections/acme/set/meta/runtime.yml": "action_groups: {all: [ansible.builtin.ping]}",
    }
    for mode in ("stock", "hopstack"):
        env = {"ANSIBLE_CACHE_PLUGIN": "jsonfile", "ANSIBLE_CACHE_PLUGIN_CONNECTION": tmp_path / f"facts-{mode}"}
        play(write(tmp_path / mode, files), "-f1", inventory=LOCAL, mode=mode, env=env, core=core)


@pytest.mark.parametrize(("safe", "expected"), [("", (8, 8)), ("stamp", (8, 1))], ids=["unknown", "safe"])
def test_an_unknown_vars_plugin_is_asked_in_the_main_process(play, tmp_path, safe, expected):
    files = {
        "vars_plugins/stamp.py": """
            import os
            from ansible.plugins.vars import BaseVarsPlugin
            class VarsModule(BaseVarsPlugin):
                def get_vars(self, loader, path, entities):
                    return {"asked_in": os.getpid()}
            """,
        "play.yml": "[{hosts: all, gather_facts: false, tasks: [ping: , debug: {msg: 'in {{ asked_in }}'}]}]",
    }
    result = play(write(tmp_path, files), "-vvv", "-f1", inventory=LOCAL, env={"HOPSTACK_SAFE_PLUGINS": safe})
    assert counts(result) == expected
    assert ("this task: stamp is not in safe_plugins" in result.output) == (not safe)


@pytest.mark.parametrize("core", EVERY_CORE)
def test_vaulted_values_reach_a_worker_that_is_older_than_they_are(play, tmp_path, core):
    password = write(tmp_path, {"password": "the-vault-password"}).with_name("password")
    encrypt = [
        venv(core) / "bin/ansible-vault",
        "encrypt_string",
        "--vault-password-file",
        password,
        "-n",
        "secret",
        "s3",
    ]
    secret = subprocess.run(encrypt, capture_output=True, text=True, check=True, stdin=subprocess.DEVNULL).stdout
    files = {
        "play.yml": "[{hosts: h1, gather_facts: false, tasks: [ping: , include_tasks: later.yml]}]",
        "secret.yml": secret.replace("secret:", "included:"),
        "later.yml": "- include_vars: secret.yml\n- assert: {that: secret ~ included == 's3s3'}\n  vars:\n"
        + textwrap.indent(secret, "    "),
    }
    result = play(write(tmp_path, files), "-vvv", "--vault-password-file", password, inventory=LOCAL, core=core)
    assert counts(result) == (4, 1)


def test_a_timeout_ends_the_task_and_the_play_goes_on(play):
    playbook = """
        - hosts: h1
          gather_facts: false
          tasks:
            - command: sleep 6001
              timeout: 1
              register: late
              ignore_errors: true
            - ping:
            - assert: {that: '"time frame (1)" in late.msg or late.timedout.period == 1'}
        """
    assert counts(play(playbook, "-vvv", inventory=LOCAL, fallbacks=["^$"])) == (3, 2)


def test_a_worker_that_dies_ends_the_run_as_under_stock(play):
    playbook = """
        - hosts: h1
          gather_facts: false
          tasks:
            - ping:
            - debug: {msg: "{{ lookup('pipe', 'kill -9 $PPID') }}"}
        """
    ours, stock = (play(playbook, inventory=LOCAL, mode=mode, expect=None) for mode in ("hopstack", "stock"))
    assert ours.rc == stock.rc != 0
    assert "A worker was found in a dead state" in ours.output


@pytest.mark.parametrize("core", [*EVERY_CORE, "2.19.0"])
def test_ctrl_c_ends_the_run_as_under_stock(start, tmp_path, core):
    playbook = """
        - hosts: h1
          gather_facts: false
          force_handlers: true
          handlers: [{name: handler, debug: }]
          tasks:
            - {ping: , changed_when: true, notify: handler}
            - block: [shell: "touch {{ mark }}; while [ -e {{ mark }} ]; do sleep 0.05; done"]
              always: [debug: ]
        """
    ends = {}
    for mode in ("stock", "hopstack"):
        mark = tmp_path / mode
        env = {"ANSIBLE_DEPRECATION_WARNINGS": "false", "PYTHONUNBUFFERED": 1}
        run = start(playbook, "-e", f"mark={mark}", inventory=LOCAL, mode=mode, env=env, core=core)
        wait_for(mark.exists, 90)
        try:
            os.killpg(run.pid, signal.SIGINT)
            # Up to 2.18, a worker may live to log the call that Ctrl-C has cut short.
            result = run.finish()
            result.calls = [call for call in result.calls if call.reason or call.task != "shell"]
            result.check(expect=None)
        finally:
            mark.unlink()
        ends[mode] = result.rc, result.output
    # There, stock Ansible fails one task and goes on.
    assert (ends["hopstack"] != ends["stock"]) == (release(venv(core)) in ("2.19.0", "2.19.1", "2.19.2", "2.19.3"))
    assert result.rc and result.modules and "User interrupted" in result.output and "PLAY RECAP" not in result.output


@pytest.mark.parametrize("core", EVERY_CORE)
def test_prompts_and_the_debugger_on_a_terminal(lab, tmp_path, core):
    playbook = """
        - hosts: h1, h2
          gather_facts: false
          vars: {word: wrong}
          tasks:
            - ping:
            - pause: {prompt: Say something}
              register: said
            - assert: {that: word == said.user_input}
              debugger: on_failed
              run_once: true
            - ping:
        """
    files = {"play.yml": playbook, "inventory": LOCAL}
    command = [venv(core) / "bin/ansible-playbook", "-i", tmp_path / "inventory", write(tmp_path, files)]
    log = tmp_path / "calls"
    env = {**os.environ, "ANSIBLE_STRATEGY": "hopstack.core.linear", "HOPSTACK_CALL_LOG": str(log), "LC_ALL": "C.UTF-8"}
    ours, theirs = os.openpty()
    argv = ["setsid", "--ctty", *lab.argv("run", *command)]
    output = bytearray()

    def shows(text, times=1):
        while select.select([ours], [], [], 0)[0]:
            output.extend(os.read(ours, 4096))
        return output.count(text) >= times

    def is_raw():
        return not termios.tcgetattr(ours)[3] & termios.ICANON

    with subprocess.Popen(argv, stdin=theirs, stdout=theirs, stderr=theirs, env=env) as run:
        try:
            wait_for(lambda: shows(b"Say something") and is_raw(), 60)
            # Ansible drops what was typed before it began to listen.
            wait_for(lambda: shows(b"right") or not os.write(ours, b"\x7f" * 5 + b"right"), 60)
            os.write(ours, b"\x7f" * 5 + b"right\r")
            for times, line in enumerate([b"task_vars['word'] = 'right'\n", b"redo\n"], 1):
                wait_for(lambda times=times: shows(b"(debug)>", times), 60)
                os.write(ours, line)
            wait_for(lambda: shows(b"PLAY RECAP") and run.poll() is not None, 60)
        finally:
            run.kill()
            os.close(ours)
            os.close(theirs)
    assert run.returncode == 0, output.decode()
    calls = read_calls(log)
    if core >= "2.19":
        assert [call.fast for call in calls] == [True] * 4
    else:
        assert {call.reason for call in calls} == {"a local task may use the terminal, and the broker has none"}


SNAPSHOT = """
    import json, os, sys
    from ansible import constants as C
    from ansible.plugins import loader
    from ansible.plugins.callback import CallbackBase

    def snapshot():
        names = [name for name in list(sys.modules) if name.startswith(("ansible.", "jinja2")) and ".six" not in name]
        modules = [sys.modules[name] for name in names]
        classes = [item for module in modules for item in list(vars(module).values()) if isinstance(item, type)]
        for owner in (*modules, *classes, C.config, loader.connection_loader):
            for name, value in list(vars(owner).items()):
                code = getattr(value, "__code__", None) if type(value).__name__ == "function" else None
                if "hopstack/" in (code.co_filename if code else "") or type(value).__name__ == "SimpleNamespace":
                    yield name

    class CallbackModule(CallbackBase):
        CALLBACK_TYPE = "aggregate"
        CALLBACK_NEEDS_ENABLED = False

        def v2_runner_on_ok(self, result):
            self.during = sorted(set(snapshot()))

        def v2_playbook_on_stats(self, stats):
            print("patched", json.dumps([self.during, sorted(set(snapshot()))]))
    """


@pytest.mark.parametrize("core", CORES)
def test_a_builtin_strategy_gets_the_caches_for_each_play(play, tmp_path, core):
    one = "{hosts: h1, gather_facts: false, tasks: [ping: , ping: ]}"
    files = {"callback_plugins/snapshot.py": SNAPSHOT, "play.yml": f"[{one}, {one}]"}
    inventory = local("transport")
    result = play(write(tmp_path, files), inventory=inventory, mode="transport", core=core)
    during, after = json.loads(re.search("^patched (.*)", result.output, re.MULTILINE)[1])
    assert "compile_expression" in during and "WorkerProcess" not in during
    assert after == []


@pytest.mark.parametrize(
    ("core", "off"), [*((core, None) for core in CORES), ("2.19", "pool"), ("2.19", "caches")], ids=str
)
def test_patches_apply_can_be_turned_off_and_are_undone(play, tmp_path, core, off):
    files = {
        "callback_plugins/snapshot.py": SNAPSHOT,
        "play.yml": "[{hosts: h1, gather_facts: false, tasks: [ping: ]}]",
    }
    env = {f"HOPSTACK_{off.upper()}": "no"} if off else {}
    result = play(write(tmp_path, files), inventory=LOCAL, core=core, env=env)
    during, after = json.loads(re.search("^patched (.*)", result.output, re.MULTILINE)[1])
    caches = {"compile", "compile_expression", "__init__", "_is_binary", "zipfile", "clean_facts"}
    caches |= {"_execute_module"} if core >= "2.17" else set()
    caches |= {"template", "_compile_expression"} if core >= "2.19" else set()
    caches |= {"_deprecate_top_level_fact"} if core >= "2.20" else set()
    assert caches & set(during) == (set() if off == "caches" else caches)
    assert ("WorkerProcess" in during) == (off != "pool")
    assert after == []


@pytest.mark.parametrize("core", [OLDEST, NEWEST])
def test_group_by_keeps_the_order_of_the_hosts(play, core):
    """The first host's key takes longest to work out."""
    playbook = """
        - hosts: all
          gather_facts: false
          tasks:
            - ping:
            - group_by: {key: "made{{ lookup('pipe', 'sleep 0.5') if inventory_hostname == groups.all[0] else '' }}"}
            - assert: {that: groups.made == groups.all and groups.all | length > 1}
    """
    play(playbook, inventory=LOCAL, core=core)
