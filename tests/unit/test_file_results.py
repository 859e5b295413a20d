"""Which results of `file` may stand for later ones."""

import json
from types import SimpleNamespace

import pytest
from hopstack._speedups import unchanged_copy
from hopstack._speedups._shared import SharedCache


@pytest.mark.parametrize(
    ("added", "dropped", "calls"),
    [
        ({}, None, 1),
        ({"owner": "its own"}, None, 2),
        ({"own": None}, None, 2),
        ({"force": True}, None, 2),
        ({}, "src", 2),
    ],
)
def test_a_result_with_anything_of_its_own_is_no_form_for_others(added, dropped, calls):
    forms = SharedCache()
    found = {"path": "/a", "uid": 0, "gid": 0, "owner": "root", "group": "root", "mode": "0644", "size": 1}
    arguments = {"dest": "/a", "_original_basename": "a", "state": "file", "force": "no"}
    invocation = {"module_args": {**unchanged_copy.DEFAULTS, **arguments, "path": "/a", "force": False, **added}}
    invocation["module_args"].pop(dropped, None)
    printed = json.dumps({**found, "changed": False, "state": "file", "invocation": invocation}).encode()
    sent = []

    class Connection:
        target = SimpleNamespace(name="host")

        def exec_command(self, *request):
            sent.append(request)
            return 0, printed, b""

    for connection in (Connection(), Connection()):
        with unchanged_copy.answered(forms, connection, arguments, found):
            connection.exec_command("python", b"script")
    assert len(sent) == calls
