"""Which tests run. `unit/` and `compat/` need neither root nor the lab, and `e2e/` needs both."""

import pytest
from harness.paths import STAND_IN, USUAL_CORES, series


def pytest_addoption(parser):
    parser.addoption("--speedups", help="run the tests that bear on these speed-ups, which commas separate")


def pytest_generate_tests(metafunc):
    """`mode` is each of the two. Transport mode waits for `make test-all`, unless the file says otherwise."""
    if "mode" in metafunc.fixturenames:
        marks = [] if getattr(metafunc.module, "ALWAYS_BOTH_MODES", False) else [pytest.mark.slow]
        metafunc.parametrize("mode", ["hopstack", pytest.param("transport", marks=marks)])


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """A stand-in venv takes the tests of its own series. Otherwise those on further versions are slow."""

    def core(item):
        return item.callspec.params.get("core") if hasattr(item, "callspec") else None

    def bears(item, names):
        """A test bears on the speed-ups that its mark names, or on all."""
        return any(not mark.args or not names.isdisjoint(mark.args) for mark in item.iter_markers("bears_on"))

    if config.option.speedups is not None:
        items[:] = [item for item in items if bears(item, set(config.option.speedups.split(",")))]
    if STAND_IN:
        items[:] = [item for item in items if core(item) in (None, series(STAND_IN))]
        return
    for item in items:
        if core(item) not in (None, *USUAL_CORES) or item.get_closest_marker("extra_core"):
            item.add_marker(pytest.mark.slow)
