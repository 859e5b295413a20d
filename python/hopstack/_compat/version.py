"""Which ansible-core this is, and where. Importing this fails on one that is too old."""

import os
import re

import ansible
from ansible.release import __version__

OLDEST, NEWEST = (2, 16), (2, 22)
RELEASE = tuple(map(int, re.findall(r"\d+", __version__)[:3]))
VERSION = RELEASE[:2]
# The path of each of its own files starts with this.
BUILTIN = os.path.dirname(ansible.__file__) + os.sep

if VERSION < OLDEST:
    from ansible.errors import AnsibleError

    raise AnsibleError(
        "hopstack supports ansible-core {}.{} to {}.{}, and this is {}. ".format(*OLDEST, *NEWEST, __version__)
        + "Upgrade ansible-core, or take hopstack out of `strategy` and `transport`."
    )
