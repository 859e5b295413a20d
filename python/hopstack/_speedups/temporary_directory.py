"""Saves an action the round trips for its temporary directory: the steps travel ahead of the next request.

The connection answers `mkdir`, `chmod`, `rm` and small uploads itself (`_connection/scratch.py`), and the agent does
the same things before it reads that request.
"""

from . import Speedup

SPEEDUP = Speedup(
    {
        "ansible.plugins.action": "ActionBase._make_tmp_path",
        "ansible.plugins.shell": "ShellBase.mkdtemp ShellBase.expand_user ShellBase.chmod ShellBase.remove",
    },
    switch=None,
    needs="warm_interpreter",
)
