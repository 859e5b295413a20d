"""Saves each module the start of Python and the import of `module_utils`: it runs in a fork of an agent.

The fork does what Ansible's wrapper and a new interpreter would (`_agent/runner/task.py`). This is the fast path.
"""

from . import Speedup

SPEEDUP = Speedup(
    {
        "ansible._internal._ansiballz._wrapper": "_ansiballz_main",
        "ansible.executor.module_common": "ANSIBALLZ_TEMPLATE ANSIBALLZ_RLIMIT_TEMPLATE",
        "ansible.module_utils._internal._ansiballz._loader": "run_module",
        "ansible.plugins.shell": "ShellBase.build_module_command ShellBase.env_prefix",
    },
    switch=None,
)
