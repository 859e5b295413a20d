//! The profile's shares, advice, summary, page and trace, on runs in memory.

mod advice;

use hopstack::call_log::Call;
use hopstack::profile::{Accounts, Job, Part, Reading, Span, Task, Throwaway, Timeline, page, summary, trace};
use hopstack::text::Text;
use proptest::prelude::*;

fn task(name: &str) -> Task {
    Task { name: name.into(), action: "ping".into(), play: "site".into(), ..Task::default() }
}

fn span(task: usize, host: &str, start: f64, end: f64) -> Span {
    Span { host: host.into(), task, start, end, ..Span::default() }
}

fn job(span: &Span) -> Job {
    Job { host: span.host.clone(), start: span.start, end: span.end, ..Job::default() }
}

fn call(host: &str, [start, seconds, connect_seconds, remote_seconds]: [f64; 4]) -> Call {
    let (host, task, kind, route) = (host.into(), "ping".into(), "module".into(), "ssh a".into());
    Call { host, task, kind, route, start, seconds, connect_seconds, remote_seconds, ..Call::default() }
}

fn run(tasks: &[&str], spans: Vec<Span>, calls: Vec<Call>) -> Timeline {
    let tasks = tasks.iter().copied().map(task).collect();
    Timeline { end: 8.0, forks: 5, cores: 2, tasks, spans, calls, ..Timeline::default() }
}

fn reading(variables: f64, templating: f64, results: f64) -> Reading {
    Reading { variables, templating, results, cpu: 0.0 }
}

fn words(text: Text) -> String {
    String::from_utf8(text.0).unwrap()
}

#[test]
fn each_moment_is_divided_among_the_busy_hosts() {
    for (hosts, times, shares) in [
        (1, [0.0, 0.0, 0.0, 0.0], [8.0, 0.0, 0.0, 0.0]),
        (1, [1.0, 6.0, 1.0, 3.0], [2.0, 1.0, 2.0, 3.0]),
        (2, [1.0, 6.0, 1.0, 3.0], [5.0, 0.5, 1.0, 1.5]),
        (1, [0.0, 2.0, 5.0, 5.0], [6.0, 2.0, 0.0, 0.0]),
        (1, [0.0, 20.0, 0.0, 0.0], [0.0, 0.0, 8.0, 0.0]),
    ] {
        let spans = ["a", "b"][..hosts].iter().map(|host| span(0, host, 0.0, 8.0)).collect();
        let total = Accounts::new(&run(&["ping"], spans, vec![call("a", times)])).total;
        let [connecting, network, module] = Part::CALL.map(|part| total[part]);
        assert_eq!([total.of(&Part::CONTROLLER), connecting, network, module], shares, "{times:?}");
    }
}

#[test]
fn the_controllers_share_is_split_by_the_meters() {
    let first = Span { begins_a_play: true, ..span(0, "a", 1.0, 4.0) };
    let (before, after) = (reading(0.5, 0.25, 0.125), reading(0.5, 0.25, 0.125));
    let mut run = run(&["until", "nap"], vec![first.clone(), Span { before, after, ..span(1, "a", 5.0, 7.0) }], vec![]);
    run.jobs = vec![Job { end: 3.5, spent: reading(0.25, 0.5, 0.0), waits: vec![(2.0, 3.0)], ..job(&first) }];
    run.tasks[1].action = "pause".into();
    let total = Accounts::new(&run).total;
    for (part, seconds) in Part::CONTROLLER.into_iter().zip([1.0, 0.75, 0.75, 0.625, 3.0, 1.875]) {
        assert!((total[part] - seconds).abs() < 1e-9, "{part:?} in {total:?}");
    }
}

proptest! {
    #[test]
    fn the_parts_add_up_to_the_run(
        spans in prop::collection::vec((0..3_u8, 0.0..4.0, 0.0..4.0, 0.0..1.0, any::<bool>()), 0..12),
        calls in prop::collection::vec((0..3_u8, [0.0..8.0, 0.0..3.0, 0.0..1.0, 0.0..3.0]), 0..12),
    ) {
        let calls = calls.into_iter().map(|(host, times)| call(&host.to_string(), times)).collect();
        let mut run = run(&["ping"], Vec::new(), calls);
        for (host, start, length, part, begins_a_play) in spans {
            let (span, spent) = (span(0, &host.to_string(), start, start + length), reading(part, length, 0.0));
            let end = start + length * part;
            run.jobs.push(Job { end, spent, waits: vec![(start, start + part)], ..job(&span) });
            run.spans.push(Span { begins_a_play, after: spent, ..span });
        }
        let total = Accounts::new(&run).total;
        prop_assert!((total.total() - 8.0).abs() < 1e-6 && total.0.iter().all(|seconds| *seconds > -1e-9), "{total:?}");
    }
}

#[test]
fn the_summary_has_totals_and_names_each_task_once_and_a_few_hosts() {
    let hosts = ["e", "d", "c", "b", "a"];
    let mut spans = vec![span(0, "a", 0.0, 1.0), span(0, "b", 0.0, 2.0), span(1, "a", 2.0, 2.125)];
    spans.extend(hosts.map(|host| span(2, host, 3.0, 3.8)));
    let calls = hosts.map(|host| Call { reason: Some("async".into()), ..call(host, [3.0, 0.8, 0.0, 0.8]) });
    let mut run = run(&["one", "two", "ping"], spans, calls.into());
    (run.tasks[0].role, run.tasks[1].action, run.tasks[2].action) = (Some("web".into()), "stat".into(), "file".into());
    run.throwaways = vec![Throwaway { cause: "acme.count".into(), is_plugin: true, count: 2 }];
    run.end = 10.0;
    run.off = vec![("pool".into(), "it is not installed".into())];
    let expected = "\
Where 10.00 s went:
  controller       9.20 s  92%
    start-up       0.00 s   0%
    variables      0.00 s   0%
    templating     0.00 s   0%
    results        0.00 s   0%
    waiting        0.00 s   0%
    other          9.20 s  92%
  connecting       0.00 s   0%
  network          0.00 s   0%
  module           0.80 s   8%
By play:
      3.80 s  38%     3 tasks       8 runs  site
By role:
      2.00 s  20%      1 task       2 runs  web
      1.80 s  18%     2 tasks       6 runs  (no role)
By action:
      2.00 s  20%      1 task       2 runs  ping
      1.80 s  18%     2 tasks       6 runs  (2 others)
Slowest tasks, each on its slowest host:
      2.00 s  one (b)
Needed a throwaway process, because of:
      2 runs  acme.count
Fast path: 0 of 5 module calls.
Fallback: async
  ping (a, b, c and 2 more)
Off: pool: it is not installed
No change that hopstack knows of would save 2% of this run.";
    assert_eq!(words(summary(&Accounts::new(&run), 1)), expected);
}

#[test]
fn a_lone_surrogate_stays_in_a_name() {
    let mut run = run(&["one"], vec![span(0, "a", 0.0, 1.0)], vec![]);
    run.tasks[0].name = Text(b"\xed\xb2\x80".into());
    let (accounts, line) = (Accounts::new(&run), b"1.00 s  \xed\xb2\x80 (a)");
    assert!(summary(&accounts, 1).0.windows(line.len()).any(|part| part == line));
    assert!(page(&accounts).contains(r"\udc80 (a)"));
}

#[test]
fn no_name_is_markup_on_the_page() {
    let name = "</script><!--<b>&amp;";
    let reason = Some(name.into());
    let call = Call { reason, task: name.into(), ..call(name, [0.0, 1.0, 0.0, 1.0]) };
    let mut run = run(&[name], vec![span(0, name, 0.0, 1.0)], vec![call]);
    (run.tasks[0].role, run.tasks[0].play, run.tasks[0].action) = (Some(name.into()), name.into(), name.into());
    let page = page(&Accounts::new(&run));
    assert!(!page.contains("<b>") && !page.contains("<!--"));
    assert_eq!(page.matches("</script>").count(), 2);
    assert_eq!(page.matches("&lt;/script&gt;&lt;!--&lt;b&gt;&amp;amp;").count(), 8);
}

#[test]
fn the_trace_has_a_track_for_each_host() {
    let run = run(&["ping"], vec![span(0, "b", 0.0, 2.0)], vec![call("a", [1.0, 0.5, 0.0, 0.0])]);
    let events = [
        r#"{"ph":"M","pid":1,"name":"process_name","args":{"name":"ansible"}}"#,
        r#"{"ph":"M","pid":1,"tid":2,"name":"thread_name","args":{"name":"a"}}"#,
        r#"{"ph":"M","pid":1,"tid":3,"name":"thread_name","args":{"name":"b"}}"#,
        r#"{"ph":"X","pid":1,"tid":3,"cat":"task","name":"ping","ts":0,"dur":2000000}"#,
        r#"{"ph":"X","pid":1,"tid":2,"cat":"call","name":"module call","ts":1000000,"dur":500000"#,
        r#""args":{"route":"ssh a","fast":false,"reason":null,"round_trips":0}}"#,
        r#"{"ph":"X","pid":1,"tid":2,"cat":"phase","name":"network","ts":1000000,"dur":500000}"#,
    ];
    assert_eq!(serde_json::to_string(&trace(&run)).unwrap(), format!(r#"{{"traceEvents":[{}]}}"#, events.join(",")));
}
