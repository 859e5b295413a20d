"""Saves sending, compiling and running Ansible's script around each module, with the zip file in it.

The broker sends only its arguments (`src/payload/wrapper.rs`), and the fork does what the script would with them.
"""

from . import Speedup

SPEEDUP = Speedup(
    {
        "ansible._internal._ansiballz._wrapper": "_ansiballz_main",
        "ansible.executor.module_common": "ANSIBALLZ_TEMPLATE ANSIBALLZ_RLIMIT_TEMPLATE",
        "ansible.module_utils._internal._ansiballz._loader": "run_module",
    },
    switch=None,
    needs="warm_interpreter",
)
