"""The cache of other hosts' variables is small, and bounded."""

import tracemalloc

from hopstack._speedups import other_hosts

SHARED = {f"service{number}_port": 8000 + number for number in range(2000)}


def test_other_hosts_share_the_variables_of_their_groups():
    def variables(number):
        special = {"service7_port": True, "service8_port": 8008.0, "early": 1} if number % 3 else {}
        return ({"first": 1} if number % 2 else {}) | SHARED | special | {f"only{number}": [number]}

    tracemalloc.start()
    try:
        cache = other_hosts.OtherHosts()
        for number in range(300):
            cache.add(f"h{number}", variables(number))
        size, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    # Whole copies take 15 MB.
    assert size < 1_000_000
    for number in range(300):
        cache.get(f"h{number}").clear()
        assert repr(cache.get(f"h{number}")) == repr(variables(number))


def test_other_hosts_that_share_nothing_fill_the_cache():
    cache = other_hosts.OtherHosts()
    for number in range(100):
        cache.add(f"h{number}", {f"{name}{number}": value for name, value in SHARED.items()})
    assert 0 < len(cache.hosts()) <= other_hosts.MAX_VARIABLES / len(SHARED) + 1
    assert cache.get("h99") is None
    for host in cache.hosts():
        cache.forget(host)
    cache.add("h99", SHARED)
    assert cache.get("h99") == SHARED
