"""The entry point of hopstack's own processes on the controller. It runs as a script, without site-packages.

hopstack-broker DIRECTORY PID HELPER PACKAGES ROOT LOG               serve until that process ends
hopstack-helper DIRECTORY connect NODE HOST PORT                     a ProxyCommand
hopstack-helper DIRECTORY rsh NODE WORKER [-l USER] HOST WORDS...    rsync's remote shell
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hopstack._protocol import Action

LIMITS = {"heartbeat_timeout": None, "idle_timeout": 300, "max_output": 2048}


def command(role: str, directory: str) -> list[str]:
    return [sys.executable, "-I", "-S", "-B", __file__, f"hopstack-{role}", directory]


def main(role: str, directory: str, *arguments: str) -> int:
    sys.path.insert(0, os.path.dirname(os.path.dirname(__file__)))
    from hopstack import _core

    if role == "hopstack-broker":
        # Whatever started Ansible may wait for a descriptor that Ansible inherited.
        # Without `close_range`, Python would try each number up to `ulimit -n`, which is a billion in some containers.
        for fd in map(int, os.listdir("/dev/fd")):
            os.closerange(max(fd, 3), fd + 1)
        from hopstack._bytecode import DIALECT, compiled

        controller, helper, packages, root, log = arguments
        compiler = DIALECT, lambda *file: compiled(packages, root, *file)
        _core.serve(directory, int(controller), helper, packages, compiler, log or None)
        return 0

    verb, node, *words = arguments
    action: Action
    worker = words.pop(0) if verb == "rsh" else ""
    if verb == "connect":
        action = {"connect_from": {"node": int(node), "host": words[0], "port": int(words[1])}}
    else:
        # As `ssh` does, join what follows the host's name, for the shell there.
        remote = " ".join(words[3 if words[0] == "-l" else 1 :])
        action = {"command_at": {"node": int(node), "command": os.fsencode(remote)}}
    try:
        return _core.Client(directory, []).stream(None, {"action": action, "limits": LIMITS}, _Escalations(worker))
    except (_core.Unreachable, _core.Failed) as error:
        print(f"hopstack: {error}", file=sys.stderr)
        return 255


class _Escalations:
    """Passes the broker's questions on to the worker at this address (`_connection/answers.py`)."""

    def __init__(self, worker: str) -> None:
        self._worker = worker

    def command(self, *arguments: object) -> object:
        return self._ask("command", arguments)

    def prompt(self, *arguments: object) -> object:
        return self._ask("prompt", arguments)

    def _ask(self, *question: object) -> object:
        from multiprocessing.connection import Client

        from hopstack import _core

        try:
            with Client(self._worker, "AF_UNIX") as worker:
                worker.send(question)
                answer, error = worker.recv()
        except (OSError, EOFError):
            error = "with no agent behind a become hop, only a task that is waited for can pass it"
        if error:
            raise _core.Failed(error)
        return answer

    def notice(self, text: str) -> None:
        print(f"hopstack: {text}", file=sys.stderr)


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))
