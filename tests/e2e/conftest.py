"""Fixtures of the end-to-end tests. LAB_KEEP=1 reuses a lab that is up, and leaves it up."""

import os
import shutil
import signal
from contextlib import closing

import pytest
from harness import Lab, Player
from harness.faults import kill, sleepers
from harness.programs import Programs


def pytest_runtest_setup(item):
    if os.environ.get("LAB_TOOLS") and item.get_closest_marker("needs_bash"):
        pytest.skip("the lab's login shell is not bash")


@pytest.fixture(scope="session")
def lab():
    if os.geteuid():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("the lab needs root")
    lab, keep = Lab(), os.environ.get("LAB_KEEP") == "1"
    try:
        if not (keep and lab.is_up()):
            lab.up(2, 3)
        yield lab
    finally:
        if not keep:
            lab.down()


@pytest.fixture
def player(lab):
    """Every test that plays is also a test that nothing is left behind."""
    with closing(Player(lab)) as player:
        yield player
        player.stop()
        # A task outlasts its run.
        kill(pid for seconds in range(6001, 6006) for pid in sleepers(lab, seconds))
        # A later run would use a master that a prompt, or Ansible's own plugin, has left.
        kill(lab.processes(f"ssh: {lab.dir}/ours/"), signal.SIGTERM)
        try:
            lab.wait_until_clean(30)
        finally:
            for path in lab.temporary_files():
                shutil.rmtree(path, ignore_errors=True)


@pytest.fixture
def programs(lab, tmp_path):
    return Programs(lab, tmp_path)


@pytest.fixture
def play(player):
    return player.play


@pytest.fixture
def start(player):
    return player.start
