from ansible.plugins.strategy import linear
from hopstack._strategy.strategies import Accelerated

DOCUMENTATION = """
name: linear
short_description: The builtin linear strategy, with routes, warm interpreters and long-lived workers
description:
  - Runs tasks in the order of P(ansible.builtin.linear#strategy).
  - Its settings are those of P(hopstack.core.ssh#connection).
author: The hopstack maintainers
"""


class StrategyModule(Accelerated, linear.StrategyModule):
    builtin = "linear"
