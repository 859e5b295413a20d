"""Saves each module the start of Python and the import of `module_utils`: it runs in a fork of an agent.

The fork does what a new interpreter would (`_agent/runner/task.py`), and runs Ansible's script as it is. So this needs
to know nothing of that script but the module's name and its zip file. This is the fast path.
"""

from . import Speedup

SPEEDUP = Speedup({"ansible.plugins.shell": "ShellBase.build_module_command ShellBase.env_prefix"}, switch=None)
