"""The core's client, without a broker."""

import pytest
from hopstack import _core, _process


def test_an_input_past_the_limit_is_refused_before_anything_is_sent(tmp_path):
    request = {"action": {"reset": None}, "limits": _process.LIMITS, "escalation": None, "steps": []}
    with pytest.raises(_core.Failed, match="input is over 1024 MiB"):
        _core.Client(tmp_path / "no broker", []).call(None, request, b"", bytes(1 << 30), None)
