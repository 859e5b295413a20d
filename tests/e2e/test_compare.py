"""`hopstack compare`. The rules for single values are in tests/compare/."""

import json
import signal
import subprocess
import textwrap
from contextlib import closing

import pytest
from harness import CORES, PINNED_CORES, wait_for
from harness.faults import kill, sleepers
from harness.scenes import changed, script, tasks
from harness.terminal import Terminal

UNSET = {"ANSIBLE_STRATEGY": None}
# Under hopstack a module's parent is the agent, and under stock Ansible a shell.
PARENT = """
import os

from ansible.module_utils.basic import AnsibleModule

with open(f"/proc/{os.getppid()}/cmdline") as file:
    parent = "agent" if "hopstack-agent" in file.read() else "shell"
module = AnsibleModule({"note": {}}, supports_check_mode=True)
said = f"{module.params['note']} from {parent} as process {os.getpid()}"
module.exit_json(parent=parent, said=said, modulus=2**4096, ratio=float("nan"))
"""
VOLATILE = """
    - setup:
    - {shell: date +%s.%N; echo $$; free -k; mktemp -u, check_mode: false}
    - {raw: echo $0, check_mode: false}
    - debug: {msg: "{{ now() }} {{ (10**9) | random }} {{ ['a', 'b', 'c'] | union(['d']) }}"}
    - {stat: {path: /etc/passwd}, become: true, become_user: app}
"""


@pytest.fixture
def compare(programs):
    programs.write("library/parent.py", PARENT)

    def run(playbook, *args, expect=0, env=None, **options):
        programs.write("play.yml", playbook)
        done = programs.run("hopstack", "compare", "play.yml", *args, expect=expect, env=UNSET | (env or {}), **options)
        return json.loads(done.stdout) if "--json" in args else done.stdout.decode(), done.stderr.decode()

    yield run
    programs.lab.wait_until_clean(30, lambda: programs.lab.processes(f"ssh: {programs.lab.home}/.ansible/cp"))


def test_values_that_differ_between_any_two_runs_are_no_differences(compare):
    report, said = compare(tasks("infra1", VOLATILE), "--json")
    assert said.count("will run 3 times, in check mode") == 1
    assert said.index("will run") < said.index("Run 1 of 3, without") < said.index("Run 2 of 3, with hopstack")
    assert (report["verdict"], report["differences"], report["results"]) == ("same", [], 5)
    assert (report["module_calls"], report["fast_path_share"], report["fallbacks"]) == (3, 1, {})
    assert report["speedup"] == pytest.approx(report["without"]["seconds"] / report["with"]["seconds"], abs=0.01)
    assert report["with"]["cpu_seconds"] > 0 < report["without"]["cpu_seconds"]


@pytest.mark.parametrize(
    "core",
    [*CORES, *PINNED_CORES],
)
def test_a_planted_difference_is_found_and_no_log_hides_its_values(compare, programs, core):
    text = """
        - {name: Same, ping: }
        - {name: Planted, parent: {note: hello}, register: got}
        - {name: Secret, parent: {note: "{{ 'sword' ~ 'fish' }}"}, no_log: true}
        - {name: Items, parent: {note: "{{ 'sword' ~ item }}"}, loop: [fish], no_log: "{{ item == 'fish' }}"}
        - {name: Kept, set_fact: {secret: "{{ 'sword' ~ 'fish' }}", cacheable: true}, no_log: true}
        - {name: Disk, raw: "! grep -rs sword''fish {{ playbook_dir }}", delegate_to: localhost, check_mode: false}
        - {name: Status, fail: , when: got.parent == 'agent'}
        - {name: After, ping: }
    """
    env = {"TMPDIR": programs.dir, "ANSIBLE_LOCAL_TEMP": programs.dir, "ANSIBLE_LOG_PATH": programs.dir / "log"}
    env |= {"ANSIBLE_CACHE_PLUGIN": "jsonfile", "ANSIBLE_CACHE_PLUGIN_CONNECTION": programs.dir / "facts"}
    report, said = compare(tasks("infra1", text), "--json", expect=1, core=core, env=env)
    found = {difference["task"]: difference for difference in report["differences"]}
    assert list(found) == ["Planted", "Secret", "Items", "Status", "After"]
    assert {difference["host"] for difference in found.values()} == {"infra1"}
    assert found["Planted"]["source"] == f"{programs.dir}/play.yml:6"
    assert found["Planted"]["fields"][0] == {"field": "parent", "without": "shell", "with": "agent"}
    assert [field["field"] for field in found["Planted"]["fields"]] == ["parent", "said"]
    assert found["Secret"]["no_log"] and found["Items"]["no_log"]
    assert found["Status"]["status"] == {"without": "skipped", "with": "failed"}
    assert found["After"]["status"] == {"without": "ok", "with": "not run"}
    assert not report["ended_early"]
    stored = [path.read_bytes() for path in programs.dir.rglob("*") if path.is_file()]
    assert "swordfish" not in json.dumps(report) + said + str(stored)


def test_the_report_in_words_keeps_names_and_results_as_text(compare):
    text = """
        - {name: "Plan\\e[2Jted", parent: {note: "\\e[31m"}}
        - {name: Secret, parent: {note: swordfish}, no_log: true}
        - {name: Slow, ping: , vars: {hopstack_enabled: false}}
    """
    report, said = compare(tasks("infra1", text), expect=1)
    assert "Plan\\x1b[2Jted on infra1" in report and "\x1b" not in report + said
    assert '  parent\n    without: "shell"\n    with:    "agent"\n' in report
    assert "no_log hides it" in report and "swordfish" not in report
    assert "Fast path: 66.6% of 3 module calls.\n  1 call at stock speed: hopstack_enabled is false" in report
    assert "Controller CPU" in report and "times as fast" in report
    assert report.endswith("2 differences in 3 results.\n")


def test_only_apply_changes_the_site_and_hopstack_is_not_blamed_for_the_first_run(lab, compare):
    text = """
        - {stat: {path: /srv/compared}, register: found}
        - {name: Follows, command: "true", when: found.stat.exists}
        - {name: Converges, copy: {content: x, dest: /srv/compared}}
    """
    with changed(lab, "infra1", "", "rm -f /srv/compared"):
        compare(tasks("infra1", text))
        assert lab.on("infra1", "ls /srv") == ""
        report, said = compare(tasks("infra1", text), "--apply")
        assert "will run 3 times, for real" in said
        assert "The first run changed:\n  Converges on infra1\nNo difference in 3 results." in report

        lab.on("infra1", "rm /srv/compared")
        report, _ = compare(tasks("infra1", text + "    - parent:"), "--apply", "--json", expect=2)
    assert report["differences"] == [] and [found["task"] for found in report["unexplained"]] == ["parent"]
    assert [place["task"] for place in report["changed_by_first_run"]] == ["Converges"]


def test_a_delegates_passwords_are_not_in_the_report(compare):
    text = """
        - {parent: , register: got}
        - {ping: , delegate_to: infra2, loop: "{{ range(2 if got.parent == 'agent' else 1) | list }}"}
    """
    report, _ = compare(tasks("infra1", text), "--json", "-e", "ansible_password=swordfish", expect=1)
    assert report["differences"][1]["fields"][0]["field"] == "results" and "swordfish" not in json.dumps(report)


def test_each_run_reads_the_fact_cache_and_none_writes_it(compare, programs):
    env = {"ANSIBLE_CACHE_PLUGIN": "jsonfile", "ANSIBLE_CACHE_PLUGIN_CONNECTION": programs.dir / "facts"}
    store = programs.write("store.yml", tasks("infra1", "- set_fact: {count: 1, cacheable: true}"))
    programs.run("ansible-playbook", store, env=env)
    stored = {path: path.read_bytes() for path in (programs.dir / "facts").iterdir()}
    text = """
        - assert: {that: ansible_facts.count == 1}
        - set_fact: {count: 2, cacheable: true}
        - assert: {that: ansible_facts.count == 2}
        - meta: clear_facts
        - assert: {that: ansible_facts.count is undefined}
    """
    report, _ = compare(tasks("infra1", text), "--json", env=env)
    assert (report["results"], report["ended_early"], report["with"]["exit_status"]) == (4, [], 0)
    assert stored == {path: path.read_bytes() for path in (programs.dir / "facts").iterdir()}


@pytest.mark.parametrize(
    ("env", "keywords"),
    [
        ({"ANSIBLE_STRATEGY": "hopstack.core.free"}, {}),
        ({"ANSIBLE_TRANSPORT": "hopstack.core.ssh"}, {}),
        ({}, {"strategy": "hopstack.core.host_pinned", "vars": "{ansible_connection: hopstack.core.ssh}"}),
        ({}, {"strategy": "free"}),
    ],
    ids=["strategy", "transport", "playbook", "builtin"],
)
def test_hopstack_is_taken_out_and_put_in_wherever_a_plugin_is_named(compare, env, keywords):
    report, _ = compare(tasks("infra1", "- parent:", **keywords), "--json", expect=1, env=env)
    assert report["differences"][0]["fields"][0] == {"field": "parent", "without": "shell", "with": "agent"}


def test_osas_plugin_takes_the_place_of_hopstacks_transport(compare, programs):
    plugin = """
        from ansible.plugins.connection.local import Connection as Local

        class Connection(Local):
            def exec_command(self, *args, **kwargs):
                return 0, b"the site's own plugin", b""
    """
    programs.write("ansible_collections/openstack/osa/plugins/connection/ssh.py", textwrap.dedent(plugin))
    env = {"ANSIBLE_TRANSPORT": "hopstack.core.ssh", "ANSIBLE_COLLECTIONS_PATH": programs.dir}
    playbook = tasks("infra1-svc1", "- {raw: printf %s $(hostname), check_mode: false}")
    report, _ = compare(playbook, "--json", expect=1, env=env)
    assert report["differences"][0]["fields"] == [
        {"field": "stdout", "without": "the site's own plugin", "with": "infra1-svc1"}
    ]


def test_each_password_and_prompt_is_asked_for_once(programs):
    programs.write("one", "vault-one\n")
    programs.write("secrets.yml", "hidden: open\n")
    programs.run("ansible-vault", "encrypt", "--vault-password-file", "one", "secrets.yml")
    helper = script(programs.dir / "helper", f"echo used >>{programs.dir}/used; echo vault-two")
    text = """
        - {pause: {prompt: Colour}, register: colour}
        - {command: id -un, become: true, check_mode: false, register: got}
        - assert: {that: "[hidden, word, colour.user_input, got.stdout] == ['open', 'sesame', 'blue', 'root']"}
    """
    keywords = {"vars_files": "[secrets.yml]", "vars_prompt": "[{name: word, prompt: Word}]"}
    programs.write("play.yml", tasks("infra1", text, vars="{ansible_user: ops}", **keywords))
    words = ["compare", "play.yml", "-e", "ansible_user=ops ansible_ssh_private_key_file=/none", "-k", "-K", "-J"]
    with closing(Terminal(programs, *words, "--vault-id", f"other@{helper}", env=UNSET)) as terminal:
        for prompt, answer in [("SSH password:", "ops-login"), ("BECOME", "ops-login"), ("Vault", "vault-one")]:
            terminal.answer(prompt, answer)
        terminal.answer("Word:", "sesame")
        terminal.answer("Colour:", "blue")
        terminal.expect("Run 3 of 3, without hopstack: 3 results")
        terminal.expect("No difference in 3 results")
        assert terminal.finish() == 0
        assert " in -" not in terminal.shown
        assert "fails without hopstack" not in terminal.shown and "sesame" not in terminal.shown
    assert (programs.dir / "used").read_text() == "used\n"


def test_a_password_on_standard_input_serves_every_run(compare):
    playbook = tasks("infra1", "- {ping: , become: true}")
    report, _ = compare(
        playbook, "--json", "-e", "ansible_user=ops", "--become-password-file", "-", input=b"ops-login\n"
    )
    assert (report["ended_early"], report["fast_path_share"]) == ([], 1)


@pytest.mark.parametrize(
    ("playbook", "args", "cause"),
    [
        ("- hosts: [", [], "does not run without hopstack"),
        (tasks("nobody", "- ping:"), [], "no task ran"),
        (tasks("infra1", "- ping:"), ["-e", "ansible_port=1"], "no task succeeds on any host"),
        (tasks("infra2", "- ping:"), ["-e", "hopstack_via=infra1"], "Ansible does not follow hopstack_via"),
        (tasks("infra1", "- ping:"), ["-b", "-e", "ansible_user=ops"], "Missing sudo password"),
        ("", ["--apply", "--check"], "contradict"),
        ("", ["--list-tasks"], "runs no task"),
        ("", ["-i", "/dev/stdin"], "is a pipe"),
    ],
    ids=["syntax", "no-hosts", "unreachable", "via", "password", "contradiction", "listing", "pipe"],
)
def test_what_cannot_be_compared_says_why_before_hopstack_runs(compare, playbook, args, cause):
    report, said = compare(playbook, "--json", *args, expect=2)
    assert cause in said and cause in report["error"] and "Run 2" not in said
    assert (report["verdict"], report["differences"], report["speedup"]) == ("not compared", [], None)


def test_a_signal_ends_the_run_and_starts_no_other(lab, programs, tmp_path):
    text = "- {command: sleep 6001, delegate_to: localhost, check_mode: false}"
    argv = lab.argv("run", "hopstack", "compare", programs.write("play.yml", tasks("infra1", text)))
    # The first run is stock Ansible's, which leaves its task's directory behind when it is ended.
    env = {**UNSET, "ANSIBLE_REMOTE_TMP": str(tmp_path)}
    with subprocess.Popen(argv, stderr=subprocess.PIPE, **programs.options(env=env)) as command:
        wait_for(lambda: sleepers(lab, 6001), 60)
        command.terminate()
        assert command.wait(30) == 128 + signal.SIGTERM
        # Up to 2.18, Ansible's worker outlives it too, and holds the pipe.
        kill(sleepers(lab, 6001))
        assert b"Run 2" not in command.stderr.read()
    lab.wait_until_clean(30, lambda: lab.processes("hopstack._cli.compare.child"))
