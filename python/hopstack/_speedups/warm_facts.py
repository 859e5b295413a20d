"""Saves `setup` and other modules the import of `module_utils.facts`, which looks at nothing on the machine.

They run in a second agent that keeps it imported (`src/broker/walk.rs`). In the first it would slow every fork.
"""

from . import Speedup

SPEEDUP = Speedup(
    {
        "ansible.module_utils.facts.default_collectors": """collectors _base _restrictive _general _virtual
            _hardware _network _extra_facts"""
    },
    switch=None,
    needs="warm_interpreter",
)
