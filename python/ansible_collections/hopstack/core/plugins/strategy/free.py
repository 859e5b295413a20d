from ansible.plugins.strategy import free
from hopstack._strategy.strategies import Accelerated

DOCUMENTATION = """
name: free
short_description: The builtin free strategy, with routes, warm interpreters and long-lived workers
description:
  - Runs tasks in the order of P(ansible.builtin.free#strategy).
  - Its settings are those of P(hopstack.core.ssh#connection).
author: The hopstack maintainers
"""


class StrategyModule(Accelerated, free.StrategyModule):
    builtin = "free"
