"""The harness, the conformance run and the benchmark judge their results rightly."""

import json
from pathlib import Path

import pytest
from conformance import __main__ as command
from conformance.report import complaints
from conformance.trial import Trial
from harness import Call, Lab, Result

from benches import bench
from benches.measure import Sample
from benches.rows import ROWS
from benches.setups import Setup
from benches.stage import Stage
from benches.table import Cell, table


def judged(trial, verdict):
    trial.file("verdict").parent.mkdir(exist_ok=True)
    trial.file("verdict").write_text(verdict)
    return trial


def module(fast, reason=None):
    return Call(host="infra1", task="ping", kind="module", fast=fast, reason=reason)


@pytest.mark.parametrize(
    ("rc", "calls", "complaint"),
    [
        (2, [module(True)], "exit status 2"),
        (0, [], "ran no module"),
        (0, [module(False, "binary module")], "binary module"),
        (0, [module(False)], "no reason given"),
    ],
)
def test_check_refuses(rc, calls, complaint):
    with pytest.raises(AssertionError, match=complaint):
        Result("hopstack", rc, "", calls).check(fallbacks=["async"])


@pytest.mark.parametrize(
    ("core", "target", "verdict", "call", "complaint"),
    [
        ("2.19", "ping", "pass", {"fast": True}, None),
        ("2.19", "ping", "pass", {"round_trips": 0}, None),
        ("2.19", "ping", "pass", {}, "no reason given"),
        ("2.19", "async", "pass", {"reason": "an async job runs alone"}, None),
        ("2.19", "ping", "pass", {"reason": "an async job runs alone"}, "an async job"),
        ("2.19", "async", "pass", {"kind": "declined", "reason": "an odd shell"}, "an odd shell"),
        ("2.18", "module_tracebacks", "FAIL", {"fast": True}, None),
        ("2.19", "module_tracebacks", "FAIL", {"fast": True}, "under stock only"),
        ("2.19", "ping", "pass", None, "no call"),
        ("2.19", "ping", "FAIL", None, "under stock only"),
        ("2.19", "group_by", "pass", None, None),
        ("2.19", "lookup_env", "pass", None, None),
    ],
)
def test_conformance_complains(tmp_path, core, target, verdict, call, complaint):
    stock = judged(Trial(core, tmp_path, target, "stock"), "pass")
    ours = judged(Trial(core, tmp_path, target, "hopstack"), verdict)
    if call is not None:
        call = {"kind": "module", "fast": False, "reason": None, "round_trips": 1} | call
        ours.file("calls.jsonl").write_text(json.dumps(call) + "\n")
    assert [complaint in line for line in complaints([[stock, ours]])] == [True] * bool(complaint)


@pytest.mark.parametrize(("core", "bypassed"), [("2.18", False), ("2.19", True)])
def test_conformance_excuses_a_target_without_calls_on_one_version(tmp_path, core, bypassed):
    assert judged(Trial(core, tmp_path, "become_su", "transport"), "pass").bypassed == bypassed


def test_a_quick_conformance_run_shows_no_old_failure_of_stock(tmp_path, monkeypatch):
    (tmp_path / "test/integration/targets/ping").mkdir(parents=True)
    stock, ours = (judged(Trial("2.19", tmp_path, "ping", engine), "FAIL") for engine in ("stock", "hopstack"))

    def run_all(trials, *_):
        for trial in trials:
            judged(trial, "pass")

    monkeypatch.setattr(command, "run_all", run_all)
    monkeypatch.setattr(command.sdist, "fetch", lambda _: tmp_path)
    monkeypatch.setattr("os.geteuid", lambda: 0)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("sys.argv", ["conformance", "ping", "--quick", "--core", "2.19"])
    command.main()
    assert (stock.verdict, ours.verdict) == ("", "pass")


def test_the_table_has_medians_peaks_and_ratios():
    ours = Cell([Sample(1, 4, 100, 0, 200, 200), Sample(2, 5, 300, 0, 200, 199), Sample(9, 9, 200, 0, 200, 200)])
    results = {
        "a": {"hopstack": ours, "stock": Cell([Sample(8, 7, 50)]), "mitogen": Cell(failure="does not run")},
        "b": {"hopstack": Cell([Sample(1, 1, 1)], "fell back"), "mitogen": Cell([Sample(3, 2, 1)])},
    }
    assert table(results, ["stock", "mitogen", "absent"]).splitlines() == [
        "| Workload | Engine | Wall s | CPU s | Peak MB | Fast path | Times stock | Times mitogen |",
        "| --- | --- | ---: | ---: | ---: | ---: | ---: | ---: |",
        "| a | hopstack | 2.00 | 5.0 | 300 | 99% of 200 | 4.00 |  |",
        "|  | stock | 8.00 | 7.0 | 50 |  |  |  |",
        "|  | mitogen | does not run |  |  |  |  |  |",
        "| b | hopstack | fell back |  |  |  |  |  |",
        "|  | mitogen | 3.00 | 2.0 | 1 |  |  |  |",
    ]


@pytest.mark.parametrize(
    ("engine", "error", "failed"),
    [
        ("mitogen", "exit status 2, not 0\noutput", False),
        ("mitogen", "3 changes, not 0", True),
        ("stock", "exit status 2, not 0\noutput", True),
        ("hopstack", "fell back:\nreason", True),
    ],
)
def test_the_benchmark_fails_unless_it_is_mitogen_that_does_not_run(engine, error, failed):
    assert bench.has_failed({"a": {engine: Cell(failure=bench.verdict(engine, AssertionError(error)))}}) == failed


@pytest.mark.parametrize(("changes", "runs"), [(0, 2), (1, 3)])
def test_a_site_is_converged_again_only_if_the_other_inventory_changed_it(monkeypatch, changes, runs):
    inventories = []

    def converging(_lab, job, *_args, **_options):
        inventories.append(Path(job.env["ANSIBLE_CACHE_PLUGIN_CONNECTION"]).name)
        return Sample(1, 1, 1, changes)

    monkeypatch.setattr("benches.stage.measure", converging)
    monkeypatch.setattr(Lab, "has_containers", lambda _: True)
    stage = Stage(Lab(), ROWS["cloud"], "2.19", Setup())
    for engine in ("hopstack", "stock", "mitogen", "mitogen", "stock"):
        stage.converge(engine)
    assert inventories == ["inventory", "inventory-mitogen", "inventory"][:runs]
