"""A play's `vars_files`, which Ansible reads again for each host and task."""

import re

import pytest
from harness import OLDEST
from harness.pool import EVERY_CORE, LOCAL, counts, local, write

pytestmark = pytest.mark.bears_on("pool", "vars_files")

# With one fork, the variables of h2 are read while h1 runs. This waits for that.
CHANGING = """
    - hosts: h1:h2:h3
      gather_facts: false
      vars_files:
        - [first.yml, second.yml, third.yml]
        - "{{ inventory_hostname | d('-') | noted(playbook_dir) }}"
      tasks:
        - ping:
        - shell: rm read
          args: {chdir: "{{ playbook_dir }}"}
          run_once: true
        - shell: |
            if [ {{ inventory_hostname }} = h1 ]; then until grep -q h2 read; do sleep 0.01; done; CHANGE; fi
            echo {{ word }}
          args: {chdir: "{{ playbook_dir }}"}
          register: said
          timeout: 100
        - debug: {msg: "{{ said.stdout }} then {{ word }}"}
    """
NOTED = """
    def noted(host, directory):
        with open(f"{directory}/read", "a") as file:
            print(host, file=file)
        return "empty.yml"
    class FilterModule:
        filters = lambda self: {"noted": noted}
    """
CHANGES = {
    "rewritten": "echo 'word:' new >second.yml",
    "removed": "rm second.yml",
    "added": "echo 'word:' new >first.yml",
}


@pytest.mark.parametrize("core", EVERY_CORE)
@pytest.mark.parametrize("change", CHANGES)
def test_a_host_that_waits_for_a_fork_keeps_what_was_read_for_it(play, tmp_path, change, core):
    files = {"play.yml": CHANGING.replace("CHANGE", CHANGES[change]), "empty.yml": "{}"}
    files |= {"second.yml": "word: old", "third.yml": "word: new", "filter_plugins/noted.py": NOTED}
    env = {"HOPSTACK_SAFE_PLUGINS": "noted"}
    for mode in ("stock", "hopstack"):
        result = play(write(tmp_path / mode, files), "-vvv", "-f1", inventory=LOCAL, mode=mode, env=env, core=core)
        assert re.findall(r'"msg": "(.*) then new"', result.output) == ["old", "old", "new"]
    assert counts(result) == (10, 1)


@pytest.mark.parametrize("core", EVERY_CORE)
def test_a_file_is_parsed_once_for_each_content_and_no_task_marks_it(play, tmp_path, core):
    files = {
        "play.yml": """
            - hosts: h1
              gather_facts: false
              vars_files: [words.yml]
              tasks:
                - ping:
                - debug: {msg: "{% set _ = words.append('b') %}"}
                - assert: {that: "words == ['a']"}
                - shell: cp -p words.yml old && sed -i s/a/c/ words.yml && touch -r old words.yml
                  args: {chdir: "{{ playbook_dir }}"}
                - assert: {that: "words == ['c']"}
            """,
        "words.yml": "words: [a]  # vim:set ft=yaml:",
    }
    parses = {}
    for mode in ("stock", "hopstack"):
        env = {"ANSIBLE_DEBUG": "true"}
        result = play(write(tmp_path / mode, files), inventory=LOCAL, mode=mode, env=env, core=core)
        parses[mode] = len(re.findall(r"Loading data from \S*words.yml", result.output))
    # Three come before the play. Then there is one for each content.
    assert parses["hopstack"] == 3 + 2
    # Early releases of 2.17 parse it still more often.
    assert parses["stock"] >= 3 + 5


@pytest.mark.parametrize("core", EVERY_CORE)
def test_a_worker_unpickles_a_file_once_unless_it_holds_a_set(play, tmp_path, core):
    files = {
        "play.yml": """
            - hosts: h1:h2:h3
              gather_facts: false
              vars_files: [list.yml, set.yml]
              tasks:
                - debug: {msg: "{{ 'words' | copies }} {{ 'marks' | copies }}"}
                - debug: {msg: "{{ marks.add(inventory_hostname) | d }}"}
                - assert: {that: marks | length == 1}
            """,
        "filter_plugins/copies.py": """
            import multiprocessing
            SEEN = {}
            def copies(name):
                value = multiprocessing.current_process()._task_vars[name]
                SEEN.setdefault(name, {})[id(value)] = value
                return len(SEEN[name])
            class FilterModule:
                filters = lambda self: {"copies": copies}
            """,
        "list.yml": "words: [a]",
        "set.yml": "marks: !<tag:yaml.org,2002:set> {a}",
    }
    env = {"HOPSTACK_SAFE_PLUGINS": "copies"}
    result = play(write(tmp_path, files), "-f1", inventory=LOCAL, env=env, core=core, modules=False)
    assert re.findall(r'"msg": "(\d \d)', result.output) == ["1 1", "1 2", "1 3"]


@pytest.mark.parametrize("core", EVERY_CORE)
def test_a_worker_says_why_it_cannot_read_the_variables(play, tmp_path, core):
    files = {
        "play.yml": """
            - hosts: h1
              gather_facts: false
              vars_files: ["{{ 'fine' if playbook_dir is in_main else 'broken' }}.yml"]
              tasks: [ping: ]
            """,
        "test_plugins/in_main.py": """
            import multiprocessing
            class TestModule:
                tests = lambda self: {"in_main": lambda _: not multiprocessing.parent_process()}
            """,
        "fine.yml": "{}",
        "broken.yml": "a: b: c",
    }
    env = {"HOPSTACK_SAFE_PLUGINS": "in_main"}
    result = play(write(tmp_path, files), inventory=LOCAL, env=env, core=core, expect=None, modules=False)
    assert result.rc and "The variables of h1 cannot be read" in result.output


@pytest.mark.parametrize("core", EVERY_CORE)
def test_a_lookup_in_a_files_name_runs_once_for_each_task(play, tmp_path, core):
    files = {
        "play.yml": """
            - hosts: h1
              gather_facts: false
              vars_files: ["{{ lookup('pipe', 'echo >>runs; echo empty.yml') }}"]
              tasks: [debug: , debug: ]
            - hosts: h1
              gather_facts: false
              vars_files: ["{{ lookup('env', 'FILE') }}"]
              tasks: [debug: , debug: ]
            """,
        "empty.yml": "{}",
    }
    for mode in ("stock", "hopstack"):
        options = {"inventory": LOCAL, "mode": mode, "env": {"FILE": "empty.yml"}, "core": core, "modules": False}
        result = play(write(tmp_path / mode, files), "-vvv", **options)
    assert (tmp_path / "hopstack/runs").read_text() == (tmp_path / "stock/runs").read_text()
    assert re.findall(r"pool: 2 jobs, (\d) forks", result.output) == ["2", "1"]


@pytest.mark.parametrize("core", [OLDEST, "2.19"])
def test_what_a_template_in_the_main_process_changes_is_gone_by_the_next_task(play, tmp_path, core):
    files = {
        "play.yml": """
            - hosts: h1
              gather_facts: false
              vars_files: [list.yml, set.yml]
              tasks:
                - ping:
                - ping:
                - {name: "{% set _ = marks.add('b') %}", ping: }
                - assert: {that: marks | length == 1}
                - {name: "{% set _ = vars.words.append('b') %}", ping: }
                - assert: {that: words | length == 1}
            """,
        "list.yml": "words: [a]",
        "set.yml": "marks: !!set {a}",
    }
    for mode in ("stock", "transport", "hopstack"):
        play(write(tmp_path, files), inventory=local(mode), mode=mode, core=core)


@pytest.mark.parametrize("core", EVERY_CORE)
def test_vaulted_files_and_values_and_a_file_that_only_the_main_process_can_open(programs, core):
    playbook = """
        - hosts: all
          gather_facts: false
          vars_files: [/dev/stdin, whole.yml, inline.yml]
          tasks: [assert: {that: given ~ whole ~ inline == 'a-b--c-'}]
        """
    files = {
        "play.yml": playbook,
        "hosts": LOCAL,
        "password": "word",
        "given.yml": "given: a",
        "whole.yml": "whole: -b-",
    }
    write(programs.dir, files)
    commands = """
        set -e
        ansible-vault encrypt whole.yml
        ansible-vault encrypt_string -n inline -- -c- >inline.yml
        ansible-playbook -vvv -f1 -i hosts play.yml <given.yml
    """
    output = programs.output("sh", "-c", commands, core=core, env={"ANSIBLE_VAULT_PASSWORD_FILE": "password"})
    assert "hopstack pool: 4 jobs, 1 forks" in output


@pytest.mark.parametrize("core", [OLDEST, "2.19"])
def test_a_changed_file_that_is_also_among_the_group_vars(play, tmp_path, core):
    """Only 2.16 then takes the new content for those too."""
    files = {
        "play.yml": """
            - hosts: h1
              gather_facts: false
              vars_files: [group_vars/all.yml]
              tasks:
                - debug: &both {msg: "{{ word }} {{ hostvars.h2.word }}"}
                - copy: {content: "word: new", dest: "{{ playbook_dir }}/group_vars/all.yml"}
                - debug: *both
            """,
        "group_vars/all.yml": "word: old",
    }
    said = {}
    for mode in ("stock", "hopstack"):
        result = play(write(tmp_path / mode, files), "-f1", inventory=LOCAL, mode=mode, core=core)
        said[mode] = re.findall(r'"msg": "(.*)"', result.output)
    assert said["hopstack"] == said["stock"] == ["old old", "new new" if core < "2.17" else "old old"]
