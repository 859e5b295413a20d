"""Work that hopstack skips, or does in a shorter way, gives what the long way gives."""

import hashlib
import os
import subprocess

import pytest
from fixtures import record, same_as_stock
from harness import CORES, venv
from harness.faults import changed

EVERY_CORE = [core if core == "2.19" else pytest.param(core, marks=pytest.mark.slow) for core in CORES]


@pytest.mark.parametrize("core", CORES)
def test_the_scanner_finds_the_imports_that_the_parser_finds(core):
    code = """
import ast, pathlib, ansible
from hopstack import _core
from hopstack._workers.caches.payloads import parsed_imports
paths = list(pathlib.Path(ansible.__path__[0]).glob("module*/**/*.py"))
for path in paths:
    source = path.read_bytes()
    found, expected = (ast.dump(ast.parse(text)) for text in (_core.imports(source), parsed_imports(source, "")))
    assert found == expected, path
print(len(paths))
"""
    assert int(subprocess.check_output([venv(core) / "bin/python", "-c", code])) > 150


@pytest.mark.parametrize("core", [core for core in CORES if core != "2.18"])
def test_a_copy_of_a_play_context_is_whole_and_needs_no_constructor(core):
    code = """
from ansible import context
from ansible.playbook.play_context import PlayContext
from hopstack._workers import patches
from hopstack._workers.caches import keywords
context.CLIARGS = context.CLIArgs({"timeout": 7, "verbosity": 2, "private_key_file": "key"})
original = PlayContext(passwords={"conn_pass": "secret"})
original.timeout, original.success_key, original.vars = 9, "used", {"own": 1}
expected = vars(original.copy())
keywords.install(patches.Patches())
PlayContext.__init__ = None
original.copy().success_key = "used again"
copy = original.copy()
assert vars(copy) == expected and copy.vars is not original.vars
print(copy.timeout, copy.password, copy._internal_verbosity)
"""
    assert subprocess.check_output([venv(core) / "bin/python", "-c", code], text=True) == "9 secret 2\n"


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
    log = lab.on("infra1", "journalctl --sync; journalctl -q -o cat -t ansible-ansible.legacy.stat -g hopstack_brief")
    assert "path=/srv/kinds/link " in log and "path=/srv/kinds/large " in log
    assert "path=/srv/kinds/same " not in log and "path=/srv/kinds/new " not in log


@pytest.mark.parametrize("core", ["2.19", "2.21"])
def test_text_without_a_brace_is_rendered_where_it_may_be_a_template(player, tmp_path, core):
    (tmp_path / "option").write_text("<< word >>")
    (tmp_path / "header").write_text("#jinja2:variable_start_string:'<<', variable_end_string:'>>'\n<< word >>")
    playbook = """
        - hosts: infra1
          gather_facts: false
          vars: {word: text, ends: {variable_start_string: "<<", variable_end_string: ">>"}}
          tasks:
            - name: Rendered
              snippet:
                value: >-
                  ["{{ lookup('template', files ~ '/option', **ends) }}", "{{ lookup('template', files ~ '/header') }}"]
    """
    assert same_as_stock(player, playbook, "-e", f"files={tmp_path}", core=core).values("Rendered") == [["text"] * 2]


@pytest.mark.parametrize("core", ["2.19", "2.21"])
def test_deprecated_variables_warn_as_under_stock(play, core):
    playbook = """
        - hosts: infra1
          gather_subset: ["!all", "!min", platform]
          vars: {word: text}
          tasks:
            - debug: {msg: "{{ ansible_system }} {{ vars.word }}"}
            - set_fact: {word: changed, ansible_system: other}
            - debug: {msg: "{{ ansible_system }} {{ vars.word }}"}
            - {ping: , remote_user: "{{ ansible_machine[:0] }}root"}
    """

    def said(mode):
        lines = play(playbook, mode=mode, core=core).output.splitlines()
        return sorted(line for line in lines if '"msg"' in line or ("DEPRECATION" in line and "strategy" not in line))

    assert said("hopstack") == said("stock")


@pytest.mark.parametrize("core", EVERY_CORE)
def test_a_callback_sees_the_internal_keys_that_stock_shows_it(player, core):
    playbook = """
        - hosts: infra1
          gather_facts: false
          vars: {inner: {_ansible_own: 1, _ansible_no_log: false, own: _ansible_text}}
          tasks:
            - {name: Nested, debug: {msg: [["{{ inner }}"], {2: "{{ item }}"}, null]}, loop: ["{{ inner }}"]}
            - {name: Returned, snippet: {value: "[[{'_ansible_own': 1, 'own': 2}]]"}}
    """
    assert same_as_stock(player, playbook, core=core).values("Returned")[0][0][0]["own"] == 2


PACKING = """
import io, pathlib, zipfile, ansible
from ansible.executor import module_common
from ansible.plugins.loader import init_plugin_loader
from hopstack._workers import caches, patches, versions
init_plugin_loader()
def pack(path):
    stream = io.BytesIO()
    with module_common.zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        name = path.stem
        module_common.recursive_finder(name, f"ansible.modules.{name}", path.read_bytes(), archive, *more)
    with zipfile.ZipFile(stream) as archive:
        return [(name, archive.read(name)) for name in archive.namelist()]
more = versions.packing_arguments()
"""


@pytest.mark.parametrize("core", EVERY_CORE)
def test_every_builtin_module_is_packed_with_the_same_files(core):
    code = """
paths = sorted(pathlib.Path(ansible.__path__[0]).glob("modules/[a-z]*.py"))
expected = list(map(pack, paths))
caches.install(patches.Patches())
assert list(map(pack, paths)) == expected
print(len(paths))
"""
    assert int(subprocess.check_output([venv(core) / "bin/python", "-c", PACKING + code])) > 60


@pytest.mark.parametrize("core", CORES)
def test_a_module_with_more_than_plain_imports_is_packed_with_the_same_files(core, tmp_path):
    (tmp_path / "matching.py").write_text("""
ANSIBLE_METADATA = {}
import ansible.module_utils.splitter
match 1:
    case 1:
        if True:
            from ansible.module_utils import service, nowhere
try:
    from ansible.module_utils import api, missing
except ImportError:
    import ansible.module_utils.json_utils
""")
    code = """
import sys
# From 2.21 on, dnf embeds a script.
paths = [pathlib.Path(sys.argv[1]), pathlib.Path(ansible.__path__[0], "modules/dnf.py")]
expected = list(map(pack, paths))
caches.install(patches.Patches())
assert list(map(pack, paths)) == expected
"""
    subprocess.run([venv(core) / "bin/python", "-c", PACKING + code, tmp_path / "matching.py"], check=True)


@pytest.mark.parametrize("core", CORES)
def test_no_file_is_parsed_again_for_a_further_module(core):
    code = """
import sys
parsed = []
def record(event, arguments):
    if event == "compile" and isinstance(arguments[0], bytes):
        parsed.append(arguments[0])
caches.install(patches.Patches())
sys.addaudithook(record)
paths = [pathlib.Path(ansible.__path__[0], "modules", name + ".py") for name in ("ping", "file", "setup")]
for path in paths:
    pack(path)
assert parsed
parsed.clear()
for path in paths:
    pack(path)
print([source[:80] for source in parsed])
"""
    assert subprocess.check_output([venv(core) / "bin/python", "-c", PACKING + code], text=True) == "[]\n"


@pytest.mark.parametrize("core", [core for core in CORES if core != "2.18"])
def test_ansible_finds_the_metadata_of_a_module(core):
    code = """
caches.install(patches.Patches())
source = b"METADATA = '{schema_version: 1, serialization_profile: modern}'"
with module_common.zipfile.ZipFile(io.BytesIO(), "w") as archive:
    print(module_common.recursive_finder("own", "ansible.modules.own", source, archive, *more).serialization_profile)
"""
    command = ["env", "_ANSIBLE_MODULE_METADATA=1", venv(core) / "bin/python", "-c", PACKING + code]
    assert subprocess.check_output(command, text=True) == "modern\n"


@pytest.mark.parametrize("core", ["2.19", pytest.param("2.21", marks=pytest.mark.slow)])
def test_a_script_has_its_archive_wherever_it_is_read(player, tmp_path, core):
    (tmp_path / "action_plugins").mkdir()
    (tmp_path / "action_plugins/measured.py").write_text("""
from ansible.plugins.action import ActionBase
class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        return self._execute_module("ping", task_vars=task_vars) | {"whole": self.size > 100_000}
    def _low_level_execute_command(self, *args, in_data=None, **kwargs):
        self.size = len(in_data or b"")
        return super()._low_level_execute_command(*args, in_data=in_data, **kwargs)
""")
    (tmp_path / "play.yml").write_text("""
        - hosts: infra1
          gather_facts: false
          tasks:
            - {name: Forked, ping: }
            - {name: Read by the action, measured: }
            - {name: Left to a shell, ping: , environment: {"true; second": 2}}
            - {name: Turned off, ping: , vars: {hopstack_enabled: false}}
    """)
    ours = same_as_stock(player, tmp_path / "play.yml", core=core, fallbacks=["only a shell", "is false"])
    assert ours["Read by the action"]["whole"]
    assert [call.fast for call in ours.run.modules] == [True, True, False, False]


def test_run_command_does_not_wait_on_no_descriptor(player):
    playbook = """
        - hosts: infra1
          gather_facts: false
          tasks:
            - name: Waits
              snippet:
                code: |
                  import select, selectors
                  waits = []
                  class Poll:
                      def __init__(self):
                          self.real = select.poll()
                          self.register, self.unregister = self.real.register, self.real.unregister
                      def poll(self, timeout):
                          found = self.real.poll(timeout)
                          waits.extend([] if found else [timeout])
                          return found
                  def exit_between_checks(command):
                      command.wait()
                      answers = [None]
                      command.poll = lambda: answers.pop() if answers else 0
                  selectors.PollSelector._selector_cls = Poll
                  module.run_command("true", before_communicate_callback=exit_between_checks)
                  selectors.PollSelector().select(0.001)
                value: waits
    """
    assert record(player, playbook, mode="stock").values("Waits") == [[1000, 1]]
    assert record(player, playbook).values("Waits") == [[1]]


def test_a_command_may_exit_before_a_short_input_is_written(player):
    playbook = """
        - hosts: infra1
          gather_facts: false
          tasks:
            - name: Inputs
              snippet:
                code: |
                  def run(command, size, **options):
                      try:
                          return module.run_command(command, data="x" * size, handle_exceptions=False, **options)[1]
                      except BrokenPipeError:
                          return "broken"
                  late = [run("echo -n ran", size, before_communicate_callback=lambda it: it.wait()) for size in SIZES]
                  read = [int(run("wc -c", size)) for size in SIZES]
                value: late + read
    """.replace("SIZES", "(1, 65535, 65536)")
    assert record(player, playbook).values("Inputs") == [["ran", "ran", "broken", 2, 65536, 65537]]


@pytest.mark.parametrize("kept", ["None", "open(PATH, 'w'); kept.write('kept')", "Writer()"])
def test_the_exit_is_cut_short_only_where_nothing_is_left_to_finalize(play, tmp_path, kept):
    (tmp_path / "callback_plugins").mkdir()
    (tmp_path / "callback_plugins/keeper.py").write_text(f"""
import atexit, gc, os
from ansible.plugins.callback import CallbackBase
PATH = "{tmp_path}/written"
class Writer:
    def __del__(self, fd=os.open(PATH, os.O_WRONLY | os.O_CREAT), write=os.write):
        write(fd, b"kept")
class CallbackModule(CallbackBase):
    CALLBACK_TYPE = "aggregate"
    def v2_playbook_on_stats(self, stats):
        kept = {kept}
        self.cycle = self, kept
atexit.register(lambda: print("frozen:", gc.get_freeze_count() > 10_000))
""")
    (tmp_path / "play.yml").write_text("[{hosts: infra1, gather_facts: false, tasks: [ping: ]}]")
    play(tmp_path / "play.yml", mode="stock")
    expected = (tmp_path / "written").read_text()
    (tmp_path / "written").unlink()
    assert f"frozen: {kept == 'None'}" in play(tmp_path / "play.yml").output
    assert (tmp_path / "written").read_text() == expected


@pytest.mark.parametrize("core", ["2.18", pytest.param("2.21", marks=pytest.mark.slow)])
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
