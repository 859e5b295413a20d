"""The controller cannot start a process."""

import errno
import os

import pytest
from harness.pool import EVERY_CORE, LOCAL, counts, local, write

# Root is exempt from the limit on processes, so this stands in for the kernel.
LIMIT = """
    import os
    from ansible.plugins.callback import CallbackBase

    def children():
        for task in os.listdir("/proc/self/task"):
            yield from open(f"/proc/self/task/{task}/children").read().split()

    class CallbackModule(CallbackBase):
        CALLBACK_TYPE = "aggregate"
        CALLBACK_NEEDS_ENABLED = False

        def v2_playbook_on_task_start(self, task, is_conditional):
            if task.name.startswith("limit"):
                fork, (limit, code) = os.fork, map(int, task.name.split()[1:])
                def limited():
                    if len(list(children())) >= limit:
                        raise OSError(code, os.strerror(code))
                    return fork()
                os.fork = limited
    """
# The debugger's keyword gets a task a fork of its own, and `add_host` gets the next one a new worker.
PLAY = """
    - hosts: h1
      gather_facts: false
      tasks:
        - debug:
        - {}
        - {{name: limit {} {}, debug: , {}}}
        - debug: {{msg: went on}}
    """
NEEDS = {"worker": ("add_host: {name: h9}", ""), "own": ("debug:", "debugger: never")}


def playbook(directory, need, limit, code):
    before, keywords = NEEDS[need]
    files = {"callback_plugins/limit.py": LIMIT, "play.yml": PLAY.format(before, limit, code, keywords)}
    return write(directory, files)


@pytest.mark.parametrize("core", EVERY_CORE)
@pytest.mark.parametrize(("need", "code"), [("worker", errno.EAGAIN), ("own", errno.ENOMEM)])
def test_the_run_fails_with_the_cause(play, tmp_path, need, code, mode, core):
    options = {"inventory": local(mode), "mode": mode, "core": core, "modules": False}
    result = play(playbook(tmp_path, need, 0, code), expect=1, **options)
    assert f"A worker could not be started: [Errno {code}] {os.strerror(code)}" in result.output
    assert "went on" not in result.output and "Traceback" not in result.output


@pytest.mark.parametrize("core", EVERY_CORE)
def test_an_idle_worker_makes_way(play, tmp_path, core):
    result = play(playbook(tmp_path, "own", 1, errno.EAGAIN), "-vvv", inventory=LOCAL, core=core, modules=False)
    assert counts(result) == (4, 3)
