"""Saves `run_command` a full fork where it has no umask to set, and a second's wait for a command that has exited.

`_agent/runner/run_command.py` does the work.
"""

from . import Speedup

SPEEDUP = Speedup(
    {"ansible.module_utils.basic": "AnsibleModule.run_command AnsibleModule._restore_signal_handlers"},
    switch=None,
    needs="warm_interpreter",
)
