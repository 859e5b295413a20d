"""What earlier plays left in cycles is collected, though each play freezes what it finds."""

import time
import weakref

from hopstack._compat.patches import Patches
from hopstack._strategy.collector import Collector


class Cycle:
    def __init__(self):
        self.itself = self


def test_a_later_play_collects_once_that_is_cheap_beside_the_time_since(monkeypatch):
    collector, patches, held = Collector(), Patches(), [Cycle()]
    cycle, now, survives = weakref.ref(held[0]), time.monotonic(), []
    for seconds in (0, 1, 60):
        monkeypatch.setattr(time, "monotonic", lambda seconds=seconds: now + seconds)
        collector.freeze(patches)
        held.clear()
        patches.undo()
        survives.append(cycle() is not None)
    assert survives == [True, True, False]
