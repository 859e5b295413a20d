//! The profile's shares, summary and trace, on runs in memory.

use hopstack::call_log::Call;
use hopstack::profile::{Span, Timeline, summary, trace};
use hopstack::text::Text;

fn task(name: &str, host: &str, start: f64, end: f64) -> Span {
    Span { host: host.into(), uuid: name.into(), name: name.into(), start, end }
}

fn call(host: &str, [start, seconds, connect_seconds, remote_seconds]: [f64; 4]) -> Call {
    let (host, task, kind) = (host.into(), "ping".into(), "module".into());
    Call { host, task, kind, start, seconds, connect_seconds, remote_seconds, ..Call::default() }
}

fn run(tasks: Vec<Span>, calls: Vec<Call>) -> Timeline {
    Timeline { start: 0.0, end: 8.0, tasks, calls }
}

#[test]
fn each_moment_is_divided_among_the_busy_hosts() {
    for (hosts, times, shares) in [
        (1, [0.0, 0.0, 0.0, 0.0], [8.0, 0.0, 0.0, 0.0]),
        (1, [1.0, 6.0, 1.0, 3.0], [2.0, 1.0, 2.0, 3.0]),
        (0, [1.0, 6.0, 1.0, 3.0], [2.0, 1.0, 2.0, 3.0]),
        (2, [1.0, 6.0, 1.0, 3.0], [5.0, 0.5, 1.0, 1.5]),
        (1, [0.0, 2.0, 5.0, 5.0], [6.0, 2.0, 0.0, 0.0]),
        (1, [-1.0, 20.0, 0.0, 0.0], [0.0, 0.0, 8.0, 0.0]),
    ] {
        let tasks = ["a", "b"][..hosts].iter().map(|host| task("ping", host, 0.0, 8.0)).collect();
        assert_eq!(run(tasks, vec![call("a", times)]).shares().map(|(_, seconds)| seconds), shares, "{times:?}");
    }
}

#[test]
fn the_summary_names_each_task_once_and_a_few_hosts() {
    let tasks = vec![task("one", "a", 0.0, 1.0), task("one", "b", 0.0, 2.0), task("two", "a", 2.0, 2.125)];
    let calls =
        ["e", "d", "c", "b", "a"].map(|host| Call { reason: Some("async".into()), ..call(host, [3.0, 1.0, 0.0, 1.0]) });
    let expected = "\
Where 8.00 s went:
  controller     7.00 s  88%
  connecting     0.00 s   0%
  network        0.00 s   0%
  module         1.00 s  12%
Slowest tasks, each on its slowest host:
      2.00 s  one (b)
      0.12 s  two (a)
Fast path: 0 of 5 module calls.
Fallback: async
  ping (a, b, c and 2 more)";
    assert_eq!(String::from_utf8_lossy(&summary(&run(tasks, calls.into()), 5).0), expected);
}

#[test]
fn a_lone_surrogate_stays_in_a_name() {
    let span = Span { name: Text(b"\xed\xb2\x80".into()), ..task("one", "a", 0.0, 1.0) };
    assert!(summary(&run(vec![span], vec![]), 1).0.ends_with(b"1.00 s  \xed\xb2\x80 (a)"));
}

#[test]
fn the_trace_has_a_track_for_each_host() {
    let run = run(vec![task("ping", "b", 0.0, 2.0)], vec![call("a", [1.0, 0.5, 0.0, 0.0])]);
    let events = [
        r#"{"ph":"M","pid":1,"name":"process_name","args":{"name":"ansible"}}"#,
        r#"{"ph":"M","pid":1,"tid":2,"name":"thread_name","args":{"name":"a"}}"#,
        r#"{"ph":"M","pid":1,"tid":3,"name":"thread_name","args":{"name":"b"}}"#,
        r#"{"ph":"X","pid":1,"tid":3,"cat":"task","name":"ping","ts":0,"dur":2000000}"#,
        r#"{"ph":"X","pid":1,"tid":2,"cat":"call","name":"module call","ts":1000000,"dur":500000"#,
        r#""args":{"route":"","fast":false,"reason":null,"round_trips":0}}"#,
        r#"{"ph":"X","pid":1,"tid":2,"cat":"phase","name":"network","ts":1000000,"dur":500000}"#,
    ];
    assert_eq!(serde_json::to_string(&trace(&run)).unwrap(), format!(r#"{{"traceEvents":[{}]}}"#, events.join(",")));
}
