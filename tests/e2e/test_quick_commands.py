"""`run_command` in a fork neither waits for nothing nor fails on a command that ignores its input."""

import pytest
from fixtures import record
from harness.pool import EVERY_CORE

pytestmark = pytest.mark.bears_on("quick_commands")


@pytest.mark.parametrize("core", EVERY_CORE)
def test_run_command_does_not_wait_on_no_descriptor(player, core):
    playbook = """
        - hosts: infra1
          gather_facts: false
          tasks:
            - name: Waits
              snippet:
                code: |
                  import select, selectors
                  waits = []
                  class Poll:
                      def __init__(self):
                          self.real = select.poll()
                          self.register, self.unregister = self.real.register, self.real.unregister
                      def poll(self, timeout):
                          found = self.real.poll(timeout)
                          waits.extend([] if found else [timeout])
                          return found
                  def exit_between_checks(command):
                      command.wait()
                      answers = [None]
                      command.poll = lambda: answers.pop() if answers else 0
                  selectors.PollSelector._selector_cls = Poll
                  module.run_command("true", before_communicate_callback=exit_between_checks)
                  selectors.PollSelector().select(0.001)
                value: waits
    """
    assert record(player, playbook, core=core, mode="stock").values("Waits") == [[1000, 1]]
    assert record(player, playbook, core=core).values("Waits") == [[1]]
    off = {"HOPSTACK_DISABLE": "quick_commands"}
    assert record(player, playbook, core=core, env=off).values("Waits") == [[1000, 1]]


@pytest.mark.parametrize("core", EVERY_CORE)
def test_a_command_may_exit_before_a_short_input_is_written(player, core):
    playbook = """
        - hosts: infra1
          gather_facts: false
          tasks:
            - name: Inputs
              snippet:
                code: |
                  def run(command, size, **options):
                      try:
                          return module.run_command(command, data="x" * size, handle_exceptions=False, **options)[1]
                      except BrokenPipeError:
                          return "broken"
                  late = [run("echo -n ran", size, before_communicate_callback=lambda it: it.wait()) for size in SIZES]
                  read = [int(run("wc -c", size)) for size in SIZES]
                value: late + read
    """.replace("SIZES", "(1, 65535, 65536)")
    assert record(player, playbook, core=core).values("Inputs") == [["ran", "ran", "broken", 2, 65536, 65537]]
