"""Long-lived workers find the modules, plugins and libraries that a task puts on the controller."""

from pathlib import Path

import pytest
from harness import ROOT, venv
from harness.pool import EVERY_CORE, LOCAL, counts, local, write

pytestmark = pytest.mark.bears_on("pool", "preload", "payloads")


@pytest.mark.parametrize("core", EVERY_CORE)
def test_a_worker_finds_a_module_that_a_task_has_written(play, tmp_path, core):
    files = {
        "play.yml": """
            - hosts: h1
              gather_facts: false
              tasks:
                - ansible.builtin.copy: {src: late.py, dest: "{{ playbook_dir }}/library/"}
                - ansible.builtin.include_tasks: late.yml
            """,
        "library/README": "",
        "late.py": "from ansible.module_utils.basic import AnsibleModule\nAnsibleModule({}).exit_json(word='found')",
        "late.yml": "[late: ]",
    }
    result = play(write(tmp_path, files), "-vvv", inventory=LOCAL, core=core)
    assert '"word": "found"' in result.output and counts(result) == (3, 2)


GUARDED = """
    try:
        from late import WORD
    except ImportError:
        WORD = "missing"
    class FilterModule:
        filters = tests = lambda self: {"says": lambda word: word == WORD}
    TestModule = FilterModule
    """
# A plugin's file, and what holds before and after the installation. Only passlib has this hash.
LIBRARY_USERS = {
    "filter": ("filter_plugins/guarded.py", "'missing' | says", "'found' | says"),
    "test": ("test_plugins/guarded.py", "'missing' is says", "'found' is says"),
    "passlib": ("unused.py", "1 | bool", "lookup('password', '/dev/null encrypt=ldap_md5_crypt')[1:6] == 'CRYPT'"),
    "passlib in a filter": ("unused.py", "true", "'rounds=' in 'a' | password_hash('sha256')"),
}


@pytest.mark.parametrize("core", EVERY_CORE)
@pytest.mark.parametrize("user", LIBRARY_USERS)
def test_a_plugin_finds_a_library_that_a_task_has_installed(play, tmp_path, user, core):
    path, before, after = LIBRARY_USERS[user]
    files = {
        path: GUARDED,
        "lib/passlib.py": "raise ImportError",
        "play.yml": f"""
            - hosts: h1
              gather_facts: false
              tasks:
                - ping:
                - assert: {{that: "{before}"}}
                - shell: rm "${{PYTHONPATH:?}}/passlib.py" && echo 'WORD = "found"' >"$PYTHONPATH/late.py"
                - assert: {{that: "{after}"}}
            """,
    }
    for mode in ("stock", "transport", "hopstack"):
        env = {"PYTHONPATH": tmp_path / mode / "lib", "PYTHONDONTWRITEBYTECODE": 1, "HOPSTACK_SAFE_PLUGINS": "says"}
        result = play(write(tmp_path / mode, files), "-vvv", inventory=local(mode), mode=mode, env=env, core=core)
    assert counts(result) == (4, 2)


@pytest.mark.parametrize("core", EVERY_CORE)
def test_what_is_loaded_ahead_hides_nothing_that_a_task_adds(play, tmp_path, core):
    files = {
        "lib/passlib.py": "raise ImportError",
        "shell_plugins/README": "",
        "late.py": """
            from ansible.plugins.shell import sh
            DOCUMENTATION = "{name: late, extends_documentation_fragment: [shell_common]}"
            class ShellModule(sh.ShellModule):
                pass
            """,
        "roles/with_filters/filter_plugins/guarded.py": GUARDED,
        "play.yml": """
            - hosts: h1
              gather_facts: false
              tasks:
                - shell: cd {{ playbook_dir }} && rm lib/passlib.py && mv late.py shell_plugins/
                - {ping: , vars: {ansible_shell_type: late}}
                - include_role: {name: with_filters}
            - hosts: h1
              gather_facts: false
              vars_prompt: [{name: word, default: a, encrypt: ldap_md5_crypt}]
              tasks: [assert: {that: ["word[1:6] == 'CRYPT'", "('a' | password_hash('md5'))[:3] == '$1$'"]}]
            """,
    }
    for mode in ("stock", "hopstack"):
        env = {"PYTHONPATH": tmp_path / mode / "lib", "PYTHONDONTWRITEBYTECODE": 1, "HOPSTACK_SAFE_PLUGINS": "late"}
        result = play(write(tmp_path / mode, files), "-vvv", inventory=LOCAL, mode=mode, env=env, core=core)
    # The change to `lib` replaces the worker, with a fork of the process that has loaded `sh` ahead.
    assert counts(result) == (3, 2)


@pytest.mark.parametrize("core", EVERY_CORE)
def test_ansibles_own_ssh_finds_an_sshpass_that_a_task_has_installed(lab, play, tmp_path, core):
    inventory = f"""
        infra1 ansible_host=10.213.0.11 ansible_user=root ansible_ssh_private_key_file={lab.key}
        [all:vars]
        ansible_python_interpreter=/usr/bin/python3
    """
    playbook = """
        - hosts: infra1
          gather_facts: false
          tasks:
            - &login
              raw: "true"
              vars: {ansible_shell_type: exotic, ansible_password: unused, ansible_ssh_password_mechanism: sshpass}
              ignore_errors: true
            - local_action: command ln -s /usr/bin/sshpass {{ lookup('env', 'PROGRAMS') }}
            - {<<: *login, ignore_errors: false}
        """
    playbook = write(tmp_path, {"play.yml": playbook})
    (tmp_path / "shell_plugins").symlink_to(ROOT / "tests/fixtures/shell_plugins")
    for mode in ("stock", "hopstack"):
        programs = tmp_path / mode
        programs.mkdir()
        for program in {path.name: path for path in Path("/usr").glob("*bin/*") if path.name != "sshpass"}.values():
            (programs / program.name).symlink_to(program)
        env = {"PROGRAMS": programs, "PATH": f"{venv(core)}/bin:{programs}", "HOPSTACK_SAFE_PLUGINS": "exotic"}
        result = play(playbook, "-vvv", inventory=inventory, mode=mode, env=env, core=core, fallbacks="exotic")
        assert "you must install the sshpass program" in result.output
    assert counts(result) == (3, 1)


@pytest.mark.parametrize("core", EVERY_CORE)
def test_a_module_finds_module_utils_in_a_directory_that_a_task_has_made(play, tmp_path, core):
    files = {
        "play.yml": """
            - hosts: h1
              gather_facts: false
              tasks:
                - ping:
                - file: {path: "{{ playbook_dir }}/module_utils/common", state: directory}
                - copy: {content: "WORD = 'found'", dest: "{{ playbook_dir }}/module_utils/common/late.py"}
                - late:
            """,
        "module_utils/README": "",
        "library/late.py": """
            from ansible.module_utils.basic import AnsibleModule
            from ansible.module_utils.common.late import WORD
            AnsibleModule({}).exit_json(word=WORD)
            """,
    }
    for mode in ("stock", "transport", "hopstack"):
        result = play(write(tmp_path / mode, files), "-vvv", inventory=local(mode), mode=mode, core=core)
        assert '"word": "found"' in result.output
    assert counts(result) == (4, 1)


@pytest.mark.parametrize("core", EVERY_CORE)
def test_a_task_can_add_a_become_plugin_and_replace_an_unused_action(play, tmp_path, core):
    files = {
        "action_plugins/README": "",
        "become_plugins/README": "",
        "new/action_plugins/assert.py": """
            from ansible.plugins.action import ActionBase
            class ActionModule(ActionBase):
                run = lambda self, tmp=None, task_vars=None: {"msg": "late action"}
            """,
        "new/become_plugins/late.py": """
            from ansible.plugins.become import sudo
            DOCUMENTATION = sudo.DOCUMENTATION
            class BecomeModule(sudo.BecomeModule):
                def set_options(self, *args, **kwargs):
                    raise ValueError("late become")
            """,
        "play.yml": """
            - hosts: h1
              gather_facts: false
              tasks:
                - ansible.builtin.ping:
                - ansible.builtin.shell: cd {{ playbook_dir }} && cp -r new/* .
                - ansible.builtin.include_tasks: late.yml
            """,
        "late.yml": "[assert: {that: true}, {ping: , become: true, become_method: late, ignore_errors: true}]",
    }
    is_replaced = {}
    for mode in ("stock", "transport", "hopstack"):
        result = play(write(tmp_path / mode, files), "-v", inventory=local(mode), mode=mode, core=core)
        assert "late become" in result.output
        is_replaced[mode] = '"late action"' in result.output
    # In some early releases, Ansible has settled the action's name by then.
    assert len(set(is_replaced.values())) == 1 and (is_replaced["stock"] or core < "2.19"), is_replaced


def collection(place, name, version):
    plugins = f"{place}/acme/{name}/plugins"
    module = f"from ansible.module_utils.basic import AnsibleModule\nAnsibleModule({{}}).exit_json(version={version})"
    return {
        f"{plugins}/filter/same.py": "class FilterModule:\n    filters = lambda self: {'same': str}",
        f"{plugins}/modules/tell.py": module,
    }


@pytest.mark.parametrize("core", EVERY_CORE)
@pytest.mark.parametrize("name", ["one", "two"], ids=["newer", "sibling"])
def test_a_worker_that_has_used_a_namespace_finds_a_collection_that_a_task_installs(play, tmp_path, name, core):
    files = {
        **collection("system/ansible_collections", "one", 1),
        **collection("new", name, 2),
        "user/ansible_collections/README": "",
        "play.yml": """
            - hosts: h1
              gather_facts: false
              tasks:
                - debug: {msg: "{{ 1 | acme.one.same }}"}
                - shell: cd {{ playbook_dir }} && cp -r new/acme user/ansible_collections/
                - include_tasks: late.yml
            """,
        "late.yml": f"[acme.{name}.tell: ]",
    }
    for mode in ("stock", "hopstack"):
        env = {"ANSIBLE_COLLECTIONS_PATH": f"{tmp_path}/{mode}/user:{tmp_path}/{mode}/system"}
        env["HOPSTACK_SAFE_PLUGINS"] = "acme.one.same"
        result = play(write(tmp_path / mode, files), "-vvv", inventory=LOCAL, mode=mode, env=env, core=core)
        assert '"version": 2' in result.output
    assert counts(result) == (4, 2)
