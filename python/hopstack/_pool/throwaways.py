"""Why jobs have needed a process that ended with them. The profile shows the counts."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple


class Cause(NamedTuple):
    text: str
    # The text is a name that `safe_plugins` could list.
    is_plugin: bool = False

    def __str__(self) -> str:
        return f"{self.text} is not in safe_plugins" if self.is_plugin else self.text


SHARED_VALUE = Cause("a template that could change a variable")

# For the whole run, in the main process.
counts: Counter[Cause] = Counter()
