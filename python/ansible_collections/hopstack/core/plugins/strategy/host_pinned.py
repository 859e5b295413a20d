from ansible.plugins.strategy import host_pinned
from hopstack._strategy.strategies import Accelerated

DOCUMENTATION = """
name: host_pinned
short_description: The builtin host_pinned strategy, with routes, warm interpreters and long-lived workers
description:
  - Runs tasks in the order of P(ansible.builtin.host_pinned#strategy).
  - Its settings are those of P(hopstack.core.ssh#connection).
author: The hopstack maintainers
"""


class StrategyModule(Accelerated, host_pinned.StrategyModule):
    builtin = "host_pinned"
