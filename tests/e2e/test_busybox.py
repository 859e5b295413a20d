"""Targets whose `sh` and tools are BusyBox's. LAB_TOOLS=busybox gives every other test such a lab too."""

from contextlib import closing

import pytest
from harness import CASES, Lab, Player


@pytest.fixture(scope="module")
def site(lab):
    site = Lab(f"{lab.name}-busybox")
    try:
        site.up(tools="busybox")
        yield site
    finally:
        site.down()


@pytest.fixture
def player(site):
    with closing(Player(site)) as player:
        yield player
        site.wait_until_clean(30)


def test_every_case(player, mode):
    probe = """
        - hosts: infra1,infra1-svc1
          gather_facts: false
          tasks:
            - raw: for link in /proc/$$/exe /bin/sh /bin/cat /bin/env; do readlink $link; done
              register: got
              failed_when: got.stdout.count('busybox') != 4
    """
    player.play(probe, *sorted(CASES.glob("*.yml")), mode=mode, fallbacks=["async"], timeout=300)
