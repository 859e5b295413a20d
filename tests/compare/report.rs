//! The verdict, and the report as JSON and in words.

use hopstack::call_log::Call;
use hopstack::compare::Status::{self, Changed, Failed, Ok};
use hopstack::compare::Verdict::{Different, NotCompared, Same};
use hopstack::compare::{Report, Run, Three, words};
use hopstack::text::Text;
use serde_json::{Value, json};

use crate::record;

fn run(status: Status, result: Value) -> Run {
    Run { records: vec![record("task", "host", status, result)], seconds: 1.0, ..Run::default() }
}

fn report([before, ours, after]: &[Run; 3], apply: bool) -> Report {
    Report::new(Three { before, ours, after }, apply)
}

fn text(runs: &[Run; 3]) -> String {
    words(&report(runs, false), &char::is_alphabetic)
}

#[test]
fn a_site_that_was_changing_is_not_compared() {
    for (statuses, apply, verdict) in [
        ([Ok, Ok, Ok], true, Same),
        ([Changed, Ok, Ok], true, Same),
        ([Ok, Failed, Ok], true, Different),
        ([Changed, Failed, Ok], false, Different),
        ([Changed, Failed, Ok], true, NotCompared),
        ([Ok, Changed, Changed], true, NotCompared),
    ] {
        assert_eq!(report(&statuses.map(|status| run(status, json!({}))), apply).verdict, verdict, "{statuses:?}");
    }
}

#[test]
fn a_run_that_breaks_is_a_difference() {
    for (unfinished_playbooks, exit_status, verdict) in [(0, 0, Same), (1, 0, Different), (0, 250, Different)] {
        let ours = Run { unfinished_playbooks, exit_status, last_words: "one\ntwo".into(), ..run(Ok, json!({})) };
        let runs = [run(Ok, json!({})), ours, run(Ok, json!({}))];
        assert_eq!(report(&runs, false).verdict, verdict);
        assert_eq!(text(&runs).contains("\n  one\n  two\n"), verdict == Different);
    }
}

#[test]
fn values_are_written_as_python_would() {
    for (value, shown) in [
        (json!({"a": [1, 2.0], "b": null}), r#"{"a": [1, 2.0], "b": null}"#.into()),
        (json!([1e-5, 0.0001, 1e15, 1e16]), "[1e-05, 0.0001, 1000000000000000.0, 1e+16]".into()),
        (json!(5.0 / 8388608.0), "5.960464477539062e-07".into()),
        (json!("é\n\u{7f}\u{202e}\u{e0001}"), r#""é\n\x7f\u202e\U000e0001""#.into()),
        (json!("é".repeat(300)), format!("\"{}...", "é".repeat(199))),
    ] {
        let text = text(&[json!(true), value, json!(true)].map(|value| run(Ok, json!({"value": value}))));
        assert!(text.contains(&format!("  value\n    without: true\n    with:    {shown}\n")), "{text}");
    }
}

#[test]
fn long_values_are_shown_from_before_they_part() {
    let text = text(&["a", "b", "a"].map(|end| run(Ok, json!({"value": "é".repeat(400) + end}))));
    assert!(text.contains(&format!("    with:    ...{}b\"\n", "é".repeat(50))), "{text}");
}

#[test]
fn the_costs_are_rounded_and_the_commonest_fallback_is_first() {
    let call = |reason: Option<Text>| Call { kind: "module".into(), fast: reason.is_none(), reason, ..Call::default() };
    let mut calls = vec![call(None); 9997];
    calls.extend([Text(b"\xed\xb2\x80".into()), "async".into(), "async".into()].map(Some).map(call));
    let runs = [(3.0, vec![]), (1.0, calls), (2.125, vec![])];
    let runs = runs.map(|(seconds, calls)| Run { seconds, calls, cpu_seconds: 0.25, ..run(Ok, json!({})) });
    assert_eq!(report(&runs, false).speedup, 2.12);
    let expected = r"
                        Time    Controller CPU
Without hopstack       2.1 s             0.2 s
With hopstack          1.0 s             0.2 s
hopstack is 2.1 times as fast.
Fast path: 99.9% of 10,000 module calls.
  2 calls at stock speed: async
  1 call at stock speed: \udc80

No difference in 1 result, in check mode.";
    assert_eq!(text(&runs), expected);
}
