"""What an unknown plugin keeps or changes in its process reaches the tasks that it would under stock Ansible."""

import json
import re

import pytest
from harness.pool import EVERY_CORE, WITH_WARNINGS, counts, local, write

pytestmark = pytest.mark.bears_on("pool", "preload")

ACME = "collections/ansible_collections/acme/set"
MARKS = """
    import os, random, time
    calls = []
    def mark(*_):
        calls.append(1)
        os.environ.update(MARK="left", TZ="XXX-5")
        time.tzset()
        os.umask(0o777 - 0o700)
        os.chdir("/usr")
        random.seed(1)
        return len(calls)
    """
JINJA = """
    class FilterModule:
        filters = lambda self: {"mark": mark}
    class TestModule:
        tests = lambda self: {"mark": lambda value: mark() == 1}
    """
SUBCLASS = """
    from ansible.plugins.{0} import {1}
    DOCUMENTATION = {2}
    class {3}({1}.{3}):
        def __init__(self):
            super().__init__()
            assert mark() == len(set(map(id, [self, *made]))), "made in an earlier task"
            made.append(self)
    made = []
    """
SHELL = SUBCLASS.format("shell", "sh", '"{name: mark, extends_documentation_fragment: [shell_common]}"', "ShellModule")
BECOME = SUBCLASS.format("become", "sudo", "sudo.DOCUMENTATION", "BecomeModule")
# Each plugin, and a task that fails unless it is the first in its process to use that.
USERS = {
    "filter_plugins": (JINJA, "assert: {that: 0 | mark == 1}"),
    "test_plugins": (JINJA, "assert: {that: 0 is mark}"),
    f"{ACME}/plugins/filter": (JINJA, "assert: {that: '[0] | map(\"acme.set.mark\") | first == 1'}"),
    f"{ACME}/plugins/test": (JINJA, "assert: {that: 0 is acme.set.mark}"),
    "shell_plugins": (SHELL, "{debug: , vars: {ansible_shell_type: mark}}"),
    "become_plugins": (BECOME, "{debug: , become: true, become_method: mark}"),
}
PROCESS = "{{ lookup('pipe', 'echo $MARK; umask; pwd') }} {{ '%H' | strftime(1) }} {{ '.' | realpath }}"


@pytest.fixture
def both(play, tmp_path, core, mode):
    """Plays a list of tasks with one fork under stock Ansible and then under hopstack. `pool` is its jobs and forks."""

    def run(files, tasks, pool, hosts="h1", env=None):
        playbook = f"- hosts: {hosts}\n  gather_facts: false\n  tasks:\n" + "".join(f"  - {task}\n" for task in tasks)
        results = []
        for engine in ("stock", mode):
            path = write(tmp_path / engine, {**files, "play.yml": playbook})
            settings = {name: value.format(tmp_path / engine) for name, value in (env or {}).items()}
            settings["PYTHONDONTWRITEBYTECODE"] = "1"
            options = {"inventory": local(engine), "mode": engine, "core": core, "env": settings, "modules": False}
            results.append(play(path, "-vvv", "-f1", **options))
        assert mode == "transport" or counts(results[1]) == pool, results[1].output
        return results

    return run


def put(path, text):
    return json.dumps({"copy": {"dest": f"{{{{ playbook_dir }}}}/{path}", "content": text}})


def holds(*conditions, **more):
    return json.dumps({"assert": {"that": conditions}, **more})


def filters(members, before=""):
    return f"{before}\nclass FilterModule:\n    filters = lambda self: {members}\n"


@pytest.mark.parametrize("core", EVERY_CORE)
def test_no_kind_of_plugin_leaves_a_mark(both):
    files = {f"{place}/mark.py": MARKS + source for place, (source, _) in USERS.items()}
    tasks = [f'set_fact: {{before: "{PROCESS}", orders: []}}']
    for _, use in USERS.values():
        note = 'orders: "{{ orders + [range(30) | list | shuffle] }}"'
        tasks += [use, f'{{set_fact: {{{note}}}, failed_when: before != after, vars: {{after: "{PROCESS}"}}}}']
    tasks.append(holds(f"orders | unique | length == {len(USERS)}"))
    # For each plugin: its second host's fork, and the next worker.
    both(files, tasks, (28, 1 + 2 * len(USERS)), "h1,h2")


@pytest.mark.parametrize("core", EVERY_CORE)
def test_a_neighbour_costs_no_worker_and_is_imported_afresh_for_its_use(both):
    read = "import os\nPIN = open(os.path.dirname(__file__) + '/../pin').read()"
    files = {
        "pin": "1",
        "lib/pins.py": read,
        "filter_plugins/pin.py": filters("{'pins': lambda _: PIN + pins.PIN}", f"import pins\n{read}"),
        "lookup_plugins/pin.py": """
            import pins
            from ansible.plugins.lookup import LookupBase
            class LookupModule(LookupBase):
                run = lambda self, terms, variables=None: ["is " + pins.PIN]
            """,
    }
    builtin = holds("'1' | bool")
    tasks = [builtin, builtin, put("pin", "2"), holds("0 | pins == '22'")]
    tasks += [builtin, put("pin", "3"), holds("lookup('pin') == 'is 3'")]
    both(files, tasks, (7, 2), env={"PYTHONPATH": "{}/lib"})


@pytest.mark.parametrize("core", EVERY_CORE)
def test_what_an_import_does_to_its_process_is_for_the_tasks_that_import(both):
    files = {"filter_plugins/mark.py": filters("{}", "import os\nos.environ['MARK'] = 'left'")}
    with_filter, without = holds("'1' | bool", "lookup('env', 'MARK') == 'left'"), holds("lookup('env', 'MARK') == ''")
    both(files, [with_filter, without] * 2, (4, 3))


@pytest.mark.parametrize("core", EVERY_CORE)
def test_a_task_sees_what_a_filter_has_kept_in_the_main_process(both):
    files = {"filter_plugins/count.py": filters("{'counted': lambda _: calls.append(1) or len(calls)}", "calls = []")}
    named = {"name": "{{ playbook_dir | counted }}", "debug": None}
    tell = "debug: {msg: 'call {{ playbook_dir | counted }}'}"
    results = both(files, [json.dumps(named), "debug:", json.dumps(named), tell, tell], (5, 5))
    stock, ours = (re.findall(r'"call (\d+)"', result.output) for result in results)
    assert ours == stock and len(stock) == 2 and int(stock[0]) > 2


@pytest.mark.parametrize("core", EVERY_CORE)
def test_plugins_that_a_task_adds_or_rewrites(both):
    lookup = "from ansible.plugins.lookup import LookupBase\nclass LookupModule(LookupBase):\n"
    lookup += "    run = lambda self, terms, variables=None: ['late']\n"
    with_context = filters("{'word': jinja2.pass_context(lambda context, _: 'new')}", "import jinja2")
    routing = "plugin_routing: {filter: {alias: {redirect: community.general.%s}}}"
    files = {"lookup_plugins/README": "", f"{ACME}/meta/runtime.yml": routing % "lists_mergeby"}
    word = "set_fact: {word: '{{ playbook_dir | word }}'}"
    tasks = [
        holds("'1' | bool", "lookup('items', ['a']) == 'a'"),
        put("lookup_plugins/items.py", lookup),
        holds("lookup('items', ['a']) == 'late'"),
        holds("'1' | bool"),
        "file: {path: '{{ playbook_dir }}/configured/below', state: directory}",
        put("configured/below/word.py", filters("{'word': lambda _: 'old'}")),
        word,
        put("configured/below/word.py", with_context),
        word,
        holds("word == 'new'", "'acme.set.alias' is filter"),
        put(f"{ACME}/meta/runtime.yml", routing % "dict_kv"),
        holds("1 | acme.set.alias('a') == {'a': 1}"),
    ]
    env = {"ANSIBLE_FILTER_PLUGINS": "{}/configured", "HOPSTACK_SAFE_PLUGINS": "word"}
    both(files, tasks, (12, 7), env=env)


@pytest.mark.parametrize("core", WITH_WARNINGS)
def test_what_an_import_says_is_in_the_result_of_each_task_that_would_import(both):
    noisy = "from ansible.utils.display import Display\nDisplay().warning('%s')"
    files = {
        "filter_plugins/noisy.py": filters("{}", noisy % "short"),
        f"{ACME}/plugins/filter/noisy.py": filters("{'same': str}", noisy % "long"),
    }
    uses = {"'1' | bool": ["short"], "1 | acme.set.same == '1'": ["short", "long"], "true": []}
    tasks = []
    for condition, warnings in [*uses.items()] * 2:
        tasks += [holds(condition, register="result"), holds(f"result.warnings | default([]) == {warnings}")]
    both(files, tasks, (12, 1), env={"HOPSTACK_SAFE_PLUGINS": "acme.*"})


@pytest.mark.parametrize("core", EVERY_CORE)
def test_a_change_to_a_set_is_for_one_task(both):
    files = {"host_vars/h1.yml": "members: !!set {a}"}
    tasks = ["debug: {msg: \"{{ members.add('b') }}\"}", holds("members | length == 1")]
    both(files, tasks, (2, 2))


@pytest.mark.parametrize("core", EVERY_CORE)
def test_well_known_filters_run_in_place(both):
    merged = "[{'k': 1}] | community.general.lists_mergeby([{'k': 1, 'v': 2}], 'k') == [{'k': 1, 'v': 2}]"
    tasks = [holds("1 | community.general.dict_kv('a') == {'a': 1}", merged)] * 3
    both({}, tasks, (3, 1))


@pytest.mark.parametrize("core", EVERY_CORE)
def test_the_actions_of_ansible_posix_run_in_place(both):
    files = {"source/file": "old\n", "change": "--- a\n+++ b\n@@ -1 +1 @@\n-old\n+new\n"}
    tasks = [
        'ansible.posix.synchronize: {src: source/, dest: "{{ playbook_dir }}/copy", checksum: true}',
        'ansible.posix.patch: {src: change, dest: "{{ playbook_dir }}/copy/file"}',
        holds("lookup('file', 'copy/file') == 'new'"),
    ]
    # The main process imports `patch` too, which replaces the workers once.
    both(files, tasks * 2, (6, 2))
