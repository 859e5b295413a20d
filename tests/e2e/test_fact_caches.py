"""Long-lived workers see and store the facts that a fork for each task would."""

import re
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import CORES, OLDEST, wait_for
from harness.debs import download
from harness.pool import EVERY_CORE, LOCAL, counts, write

pytestmark = pytest.mark.bears_on("pool")

# A package, and the command that serves on the port that follows it.
SERVERS = {
    "memcached": ("memcached", "memcached -u root -l 127.0.0.1 -p"),
    "redis": ("redis-tools", "redis-server --bind 127.0.0.1 --port"),
}


@pytest.fixture
def new_store(lab, tmp_path):
    """Returns the `fact_caching_connection` of an empty store."""
    servers = []

    def new_store(cache):
        if cache not in SERVERS:
            return tempfile.mkdtemp(dir=tmp_path)
        package, command = SERVERS[cache]
        root, port = Path(tempfile.mkdtemp(dir=tmp_path)), 21000 + len(servers)
        for deb in download(cache, [package]).glob("*.deb"):
            subprocess.run(["dpkg", "--extract", deb, root], check=True)
        # One program is both, and goes by its name.
        (root / "usr/bin/redis-server").symlink_to("redis-check-rdb")
        libraries = ":".join(map(str, root.glob("usr/lib/*-linux-*")))
        argv = lab.argv("run", "env", f"LD_LIBRARY_PATH={libraries}", *f"{root}/usr/bin/{command} {port}".split())
        servers.append(subprocess.Popen(argv, cwd=root, stdout=subprocess.DEVNULL))
        wait_for(lambda: f":{port}" in lab.on("localhost", "ss -Hltn"), 60)
        return f"127.0.0.1:{port}" + ":0" * (cache == "redis")

    yield new_store
    for server in servers:
        server.kill()
        server.wait()


@pytest.mark.parametrize("core", EVERY_CORE)
@pytest.mark.parametrize("cache", ["pickle", "yaml", *(pytest.param(name, marks=pytest.mark.slow) for name in SERVERS)])
def test_a_later_run_finds_all_that_a_known_cache_was_given(play, new_store, cache, core):
    """The last task asks for a host that has no facts, in a worker that is older than those of the others."""
    playbook = """
        - hosts: h1, h2
          gather_facts: false
          tasks:
            - ping:
            - set_fact: {runs: "{{ ansible_facts.runs | d(0) | int + 1 }}", cacheable: true}
            - debug: {msg: "runs {{ hostvars.h1.runs }} {{ hostvars.h2.runs }} {{ hostvars.h3.runs | d('-') }}"}
        """
    for mode in ("stock", "hopstack"):
        env = {
            "ANSIBLE_CACHE_PLUGIN": f"community.general.{cache}",
            "ANSIBLE_CACHE_PLUGIN_CONNECTION": new_store(cache),
        }
        for runs in (1, 2):
            result = play(playbook, "-vvv", "-f1", inventory=LOCAL, mode=mode, env=env, core=core)
            assert re.findall(r'"msg": "runs (.*)"', result.output) == [f"{runs} {runs} -"] * 2
    assert counts(result) == (6, 6 if cache == "memcached" and core < "2.19" else 1)


@pytest.mark.parametrize("core", EVERY_CORE)
def test_facts_that_another_run_stores_are_seen_where_a_fork_would(play, tmp_path, core):
    files = {
        "play.yml": """
            - hosts: h1, h2
              serial: 1
              gather_facts: false
              tasks:
                - when: inventory_hostname == 'h1'
                  block:
                    - &show {debug: {msg: "sees {{ hostvars.h1.word | d('-') }} {{ hostvars.h2.word | d('-') }}"}}
                    - command: &store ansible -i {{ inventory_file }} all -m set_fact -a 'cacheable=yes word={{ new }}'
                      vars: {new: a}
                    - *show
                    - {command: *store, vars: {new: b}}
                    - *show
                    # The main process reads the facts of h2 for this name, and keeps them.
                    - {name: "{{ hostvars.h2.word }}", command: *store, vars: {new: c}}
                    - *show
                - meta: clear_facts
                - {command: *store, vars: {new: d}}
                - *show
            """,
    }
    seen = {}
    for mode in ("stock", "hopstack"):
        env = {"ANSIBLE_CACHE_PLUGIN": "jsonfile", "ANSIBLE_CACHE_PLUGIN_CONNECTION": tmp_path / f"facts-{mode}"}
        result = play(write(tmp_path, files), "-vvv", "-f1", inventory=LOCAL, mode=mode, env=env, core=core)
        seen[mode] = re.findall(r'"msg": "sees (.) (.)"', result.output)
    assert seen["hopstack"] == seen["stock"]
    assert "".join(second for _, second in seen["stock"]) == "-abbbd"
    # One worker until the facts are cleared, and one after.
    assert counts(result) == (9, 2)


@pytest.mark.parametrize("core", CORES)
def test_no_worker_stores_an_old_index_of_an_unknown_fact_cache(play, tmp_path, core):
    """The plugin stores its index when it is asked for a host, as `community.general.memcached` does on 2.18."""
    files = {
        "cache_plugins/indexed.py": """
            import multiprocessing, os
            from ansible.plugins.cache.memory import CacheModule as Memory
            class CacheModule(Memory):
                _persistent = True
                def __init__(self):
                    self._cache, self._index = {}, set()
                def set(self, key, value):
                    self._cache[key] = value
                    self._index.add(key)
                def contains(self, key):
                    if multiprocessing.parent_process():
                        with open(os.environ["STORED"], "a") as log:
                            print(len(self._index), file=log)
                    return key in self._index
                def get(self, key):
                    self.contains(key)
                    return self._cache[key]
            """,
        "play.yml": """
            - hosts: h1
              gather_facts: false
              tasks:
                - ping:
                - set_fact: {word: a, cacheable: true}
                - debug: {msg: "{{ hostvars.h2.word | d('-') }}"}
            """,
    }

    def run(mode, safe):
        env = {"ANSIBLE_CACHE_PLUGIN": "indexed", "ANSIBLE_CACHE_PLUGINS": tmp_path / "cache_plugins"}
        env |= {"STORED": tmp_path / f"{mode}-{safe}", "HOPSTACK_SAFE_PLUGINS": safe}
        result = play(write(tmp_path, files), "-vvv", "-f1", inventory=LOCAL, mode=mode, env=env, core=core)
        return result, set(env["STORED"].read_text().split())

    assert run("stock", "other")[1] == run("hopstack", "other")[1] == {"1"}
    assert counts(run("hopstack", "indexed")[0]) == (3, 1)


@pytest.mark.parametrize("core", [OLDEST, "2.19"])
def test_a_fact_cache_that_fails_to_load_is_only_a_warning(play, core):
    playbook = """
        - hosts: h1
          gather_facts: false
          tasks: [ping: , set_fact: {word: a, cacheable: true}, assert: {that: ansible_facts.word == 'a'}]
        """
    result = play(playbook, "-vvv", inventory=LOCAL, core=core, env={"ANSIBLE_CACHE_PLUGIN": "misspelt"})
    assert "[WARNING]" in result.output
    assert ("the fact cache has failed to load" if core < "2.19" else "pool: 3 jobs, 1 forks") in result.output
