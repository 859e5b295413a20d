"""Saves modules the import of openstacksdk, which keeps no seed, time or id from it.

Once a call has imported it, later calls go to an agent that keeps it imported, one for each interpreter, environment
and directory. That agent watches the files that the import read. `_agent/runner/libraries.py` has the rules.
"""

from . import Speedup

SPEEDUP = Speedup({}, switch=None, needs="warm_interpreter")
