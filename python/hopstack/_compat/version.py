"""Which ansible-core this is, and where."""

import os

import ansible
from ansible.release import __version__

VERSION = tuple(int(part) for part in __version__.split(".")[:2])
# The path of each of its own files starts with this.
BUILTIN = os.path.dirname(ansible.__file__) + os.sep
