"""Modules of every kind give what they give under stock Ansible."""

import shutil
from collections import Counter

import pytest
from fixtures import FIXTURES, UNFINISHED, record, same_as_stock
from harness import CORES
from harness.paths import python
from harness.pool import EVERY_CORE

pytestmark = pytest.mark.bears_on("warm_interpreter", "no_wrapper", "quick_commands", "payloads")

FALLBACKS = ["not a new-style Python module", UNFINISHED]


@pytest.fixture
def binary(tmp_path):
    """`cat` is a binary module that returns its arguments."""
    shutil.copy(shutil.which("cat"), tmp_path / "binary")
    return {"ANSIBLE_LIBRARY": f"{FIXTURES}/library:{tmp_path}"}


@pytest.mark.parametrize("core", EVERY_CORE)
def test_styles_and_habits(player, binary, core):
    options = {"env": binary, "core": core, "fallbacks": FALLBACKS}
    ours = same_as_stock(player, FIXTURES / "modules.yml", modes=("transport", "hopstack"), **options)
    slow = [call.task for call in ours.run.modules if not call.fast]
    assert slow == ["WANT_JSON", "JSONARGS", "Old style", "Binary", "Fails at its time limit"]
    assert [item["calls"] for item in ours["Own module_utils"]["results"]] == [[1], [1]]
    assert ours["Binary"]["word"] == "four"
    assert ours["What was left"]["value"] == ["sleep\x00120\x00", False]
    assert ours["Variables that are read late"]["value"][:2] == [["ABC", "ABC"], "/srv/modules"]
    assert ours["Diff"]["diff"][0]["after"] == "one\ntwo\n"
    assert "swordfish" not in ours.run.output + str(ours["Secret task"]) + str(ours["Secret argument"])


@pytest.mark.parametrize("core", EVERY_CORE)
def test_a_role_overrides_modules_and_warm_files(player, core):
    ours = same_as_stock(player, FIXTURES / "overrides.yml", core=core)
    assert ours["Before the role"]["stock"]
    assert ours["A role's copy of a warm file"]["overridden"]
    # Ansible 2.18 reuses the payload that it built for the role's module of that name.
    assert ours["After the role"]["ping"] == ("playbook" if core < "2.19" else "pong")


@pytest.mark.parametrize("core", EVERY_CORE)
def test_interpreters(player, core):
    ours = same_as_stock(player, FIXTURES / "interpreters.yml", core=core, fallbacks="/srv/venv/bin/python did not")
    assert all(call.fast != call.task.startswith("Fails") for call in ours.run.modules)
    assert ours["Created mid-play"]["value"][1] == ours["From the task's PATH"]["value"][1] == "/srv/venv"
    assert ours["Discovered"]["ansible_facts"]["discovered_interpreter_python"].startswith("/usr/bin/python3")


@pytest.mark.slow
@pytest.mark.parametrize("core", [core for core in CORES if core < "2.20"])
def test_python_3_8(player, binary, tmp_path, core):
    variables = f"target=localhost top={tmp_path}/top ansible_python_interpreter={python('3.8')}"
    # A local module inherits the run's own variables, which differ between the modes.
    options = {"env": binary, "fallbacks": FALLBACKS, "ignore": ["environment"], "core": core}
    ours = same_as_stock(player, FIXTURES / "modules.yml", "-e", variables, **options)
    assert ours["The process"]["value"]["version"] == [3, 8]


@pytest.mark.slow
@pytest.mark.parametrize("core", [core for core in CORES if core >= "2.18"])
def test_an_older_python_fails_as_under_stock(player, core):
    playbook = """
        - {hosts: localhost, gather_facts: false, tasks: [{name: Fails, ping: , ignore_errors: true}]}
    """
    older = f"ansible_python_interpreter={python('3.7')}"
    ours = same_as_stock(player, playbook, "-e", older, core=core, fallbacks="did not start as Python 3.8")
    assert "3.8" in str(ours["Fails"]) or "SyntaxError" in str(ours["Fails"])


def test_noexec_and_read_only_directories(player, lab):
    playbook = """
        - hosts: infra1
          gather_facts: false
          become: true
          become_user: app
          tasks:
            - {name: Temporary, snippet: {value: "os.path.dirname(module.tmpdir)"}}
            - {name: Respawn, respawning: {python: /usr/bin/python3}}
            - {name: Copy, copy: {content: x, dest: /dev/shm/copied}}
            - file: {path: /dev/shm/copied, state: absent}
    """
    places = "/tmp /var/tmp /root /home/app"
    try:
        lab.on("infra1", "rm -rf /home/app/.ansible")
        lab.on("infra1", f"for d in {places}; do mount --bind $d $d; mount -o remount,bind,noexec $d; done")
        lab.on("infra1", "mount -o remount,bind,ro,noexec /home/app")
        same_as_stock(player, playbook)
        # Stock Ansible has nowhere to unpack a module now.
        lab.on("infra1", f"for d in {places}; do mount -o remount,bind,ro,noexec $d; done")
        failing = "- {hosts: infra1, gather_facts: false, tasks: [{name: Fails, ping: , ignore_errors: true}]}\n"
        assert "No usable temporary directory" in same_as_stock(player, failing)["Fails"]["module_stderr"]
    finally:
        lab.on("infra1", f"umount -l {places}")


def test_the_ways_to_turn_it_off(player, lab):
    playbook = """
        - hosts: infra1-svc1
          gather_facts: false
          vars: {ansible_remote_tmp: /srv/kept}
          tasks:
            - {name: Plain, snippet: {value: "[os.uname().nodename, '_hopstack_agent' in sys.modules]"}}
            - name: Disabled
              snippet: {value: "[os.uname().nodename, '_hopstack_agent' in sys.modules]"}
              vars: {hopstack_enabled: false}
    """
    ours = record(player, playbook, "-vvv", fallbacks="hopstack_enabled is false")
    assert ours.values("Plain") + ours.values("Disabled") == [["infra1-svc1", True], ["infra1-svc1", False]]
    assert "the slow way: hopstack_enabled is false" in ours.run.output
    try:
        ours = record(player, playbook, env={"ANSIBLE_KEEP_REMOTE_FILES": 1}, fallbacks="KEEP_REMOTE|hopstack_enabled")
        assert ours.values("Plain") == [["infra1-svc1", False]]
        again = lab.on("infra1-svc1", "for kept in /srv/kept/*/AnsiballZ_snippet.py; do python3 $kept; done")
        assert again.count('"value": ["infra1-svc1", false]') == 2
    finally:
        lab.on("infra1-svc1", "rm -rf /srv/kept")


def test_round_trips_and_memory(player, lab, mode, tmp_path):
    (tmp_path / "template").write_text("{{ text }}\n")
    playbook = """
        - hosts: infra1-svc1
          gather_facts: false
          tasks:
            - {name: First, copy: {content: first, dest: /srv/trips}}
            - {name: Plain, ping: }
            - {name: Changed copy, copy: {content: second, dest: /srv/trips}}
            - {name: Unchanged copy, copy: {content: second, dest: /srv/trips}}
            - {name: Changed template, template: {src: "{{ source }}", dest: /srv/trips}, vars: {text: third}}
            - {name: Unchanged template, template: {src: "{{ source }}", dest: /srv/trips}, vars: {text: third}}
            - file: {path: /srv/trips, state: absent}
            - name: Memory
              snippet:
                code: os.ballast = b"x" * 20_000_000
                value: int(open(f"/proc/{os.getppid()}/statm").read().split()[1]) * os.sysconf("SC_PAGESIZE")
              loop: "{{ range(40) | list }}"
    """
    ours = record(player, playbook, "-e", f"source={tmp_path}/template", mode=mode)
    trips = Counter()
    for call in ours.run.calls:
        trips[call.task] += call.round_trips
        assert call.task == "First" or call.kind == "module" or not call.round_trips, call
    assert trips["Plain"] == 1
    for action in ("copy", "template"):
        assert ours[f"Changed {action}"]["changed"] and not ours[f"Unchanged {action}"]["changed"]
        assert 1 <= trips[f"Unchanged {action}"] <= 2
        assert 1 <= trips[f"Changed {action}"] <= 3
    sizes = ours.values("Memory")
    assert max(sizes) - sizes[0] < 1_000_000


def test_a_command_that_closes_its_terminal_is_not_hung_up_on(play):
    playbook = """
        - hosts: infra1
          gather_facts: false
          tasks:
            - ping:
            - raw: exec <&- >&- 2>&-; sleep 0.3; exit 7
              register: closed
              failed_when: closed.rc != 7
        """
    play(playbook)
