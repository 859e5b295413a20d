"""Which tests run. `unit/` and `compat/` need neither root nor the lab, and `e2e/` needs both."""

import pytest
from harness.paths import STAND_IN, series


def pytest_addoption(parser):
    parser.addoption("--speedups", help="run the tests that bear on these speed-ups, which commas separate")


def pytest_generate_tests(metafunc):
    """`mode` is each of the two. Transport mode waits for `make test-all`, unless the file says otherwise."""
    if "mode" in metafunc.fixturenames:
        marks = [] if getattr(metafunc.module, "ALWAYS_BOTH_MODES", False) else [pytest.mark.slow]
        metafunc.parametrize("mode", ["hopstack", pytest.param("transport", marks=marks)])


def pytest_collection_modifyitems(config, items):
    """A test bears on the speed-ups that its mark names, or on all. A stand-in venv skips other series' tests."""

    def is_wanted(item):
        marks = list(item.iter_markers("bears_on"))
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        bears = any(not mark.args or not names.isdisjoint(mark.args) for mark in marks)
        return bears and not (STAND_IN and parameters.get("core") not in (None, series(STAND_IN)))

    if config.option.speedups is not None:
        names = set(config.option.speedups.split(","))
        items[:] = filter(is_wanted, items)
