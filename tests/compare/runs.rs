//! Tasks, hosts and statuses.

use hopstack::compare::Status::{self, Changed, Failed, NotRun, Ok, Skipped, Unreachable};
use hopstack::compare::{Comparison, Record};
use serde_json::json;

use crate::{compared, record};

fn with_statuses(statuses: [Status; 3]) -> Comparison {
    let run = |status| (status != NotRun).then(|| record("task", "host", status, json!({}))).into_iter().collect();
    compared(statuses.map(run))
}

#[test]
fn a_status_differs_if_no_run_without_hopstack_had_it() {
    for (statuses, differs) in [
        ([Ok, Ok, Ok], false),
        ([Changed, Ok, Ok], false),
        ([Failed, Failed, Ok], false),
        ([Changed, NotRun, NotRun], false),
        ([Ok, Changed, Ok], true),
        ([Failed, Unreachable, Failed], true),
        ([Changed, Failed, Ok], true),
        ([Skipped, NotRun, Skipped], true),
        ([NotRun, Changed, NotRun], true),
    ] {
        let found = with_statuses(statuses).differences;
        let found: Vec<_> = found.iter().map(|found| [found.status.with, found.status.without]).collect();
        assert_eq!(found, if differs { vec![&statuses[1..]] } else { vec![] }, "{statuses:?}");
    }
}

#[test]
fn a_change_of_the_first_run_alone_is_told_from_one_of_every_run() {
    let counts = |found: Comparison| (found.changed_at_first.len(), found.changed_each_time.len());
    assert_eq!(counts(with_statuses([Changed, Ok, Ok])), (1, 0));
    assert_eq!(counts(with_statuses([Changed, NotRun, NotRun])), (1, 0));
    assert_eq!(counts(with_statuses([Changed, Changed, Changed])), (0, 1));
    assert_eq!(counts(with_statuses([Ok, Changed, Ok])), (0, 0));
}

#[test]
fn results_are_paired_by_task_host_and_repeat_in_whatever_order_hosts_end() {
    let run = |rows: [(&str, &str); 3]| rows.map(|(host, said)| record("task", host, Ok, json!({"msg": said}))).into();
    let stock = [("a", "one"), ("b", "one"), ("a", "two")];
    let found = compared([stock, [("b", "one"), ("a", "one"), ("a", "three")], stock].map(run));
    assert_eq!(found.results, 3);
    let expected = json!([{
        "play": "all", "task": "task", "host": "a", "source": "site.yml:1", "no_log": false,
        "status": {"without": "ok", "with": "ok"}, "fields": [{"field": "msg", "without": "two", "with": "three"}],
    }]);
    assert_eq!(json!(found.differences), expected);
}

#[test]
fn a_number_that_moves_on_one_host_may_move_on_all() {
    let run =
        |task, [a, b]: [u32; 2]| vec![record("free", "a", Ok, json!({"n": a})), record(task, "b", Ok, json!({"n": b}))];
    let numbers = [[5, 1], [7, 2], [5, 3]];
    assert_eq!(compared(numbers.map(|numbers| run("free", numbers))).differences.len(), 0);
    assert_eq!(compared(numbers.map(|numbers| run("other", numbers))).differences.len(), 1);
}

#[test]
fn no_log_hides_the_fields_of_a_difference() {
    let run = |secret: &str| vec![Record { no_log: true, ..record("task", "host", Ok, json!({secret: secret})) }];
    let found = compared(["swordfish", "tuna", "swordfish"].map(run));
    let text = json!(found).to_string();
    assert!(found.differences[0].no_log && !text.contains("swordfish") && !text.contains("tuna"), "{text}");
}

#[test]
fn hopstack_has_its_own_words_for_an_unreachable_host() {
    let run = |said| vec![record("task", "host", Unreachable, json!({"msg": said}))];
    assert!(compared(["ssh: refused", "host (ssh): refused", "ssh: refused"].map(run)).differences.is_empty());
}

#[test]
fn a_result_that_is_too_deep_to_parse_is_compared_as_text() {
    let nested = |number| format!("{}{number}{}", "[".repeat(200), "]".repeat(200));
    let run = |number| vec![Record { result: nested(number), ..record("task", "host", Ok, json!({})) }];
    assert_eq!(compared([1, 2, 1].map(run)).differences.len(), 1);
}

#[test]
fn what_changes_or_fails_from_hopstacks_run_on_is_not_taken_for_agreement() {
    for statuses in [[Ok, Changed, Changed], [Ok, Failed, Failed], [Changed, Unreachable, Unreachable]] {
        let found = with_statuses(statuses).worsened;
        assert_eq!([found[0].status.without, found[0].status.with], statuses[..2], "{statuses:?}");
    }
    for statuses in [[Changed, Ok, Ok], [Failed, Failed, Failed], [Ok, Ok, Changed]] {
        assert!(with_statuses(statuses).worsened.is_empty(), "{statuses:?}");
    }
}

#[test]
fn the_order_of_a_list_that_the_controller_made_counts() {
    let run = |hosts| vec![Record { is_rendered: true, ..record("task", "host", Ok, json!({"msg": hosts})) }];
    assert_eq!(compared([["a", "b"], ["b", "a"], ["a", "b"]].map(run)).differences.len(), 1);
}
