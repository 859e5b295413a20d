//! Each piece of advice, and the runs that do not support it.

use hopstack::profile::advice;

use super::*;

/// Each step is a task, a host, a start and the lengths of its calls, which fill its span.
fn played(tasks: &[&str], steps: &[(usize, &str, f64, &[f64])]) -> Timeline {
    let mut run = run(tasks, Vec::new(), Vec::new());
    for &(task, host, start, lengths) in steps {
        let mut now = start;
        for &length in lengths {
            run.calls.push(Call { fast: true, ..call(host, [now, length, 0.0, length]) });
            now += length;
        }
        run.spans.push(span(task, host, start, now));
        // A worker reports before the main process has the result.
        run.jobs.push(Job { end: now - 0.001, ..job(&span(task, host, start, now)) });
    }
    run
}

#[track_caller]
fn gives(run: &Timeline, expected: &[(f64, &str)]) {
    let given = Vec::from_iter(advice(&Accounts::new(run)).into_iter().map(|one| (one.seconds, words(one.text))));
    let fits = |((seconds, text), (about, part)): (&(f64, String), &(f64, &str))| {
        (seconds - about).abs() < 0.02 && text.contains(part)
    };
    assert!(given.len() == expected.len() && given.iter().zip(expected).all(fits), "{given:?}");
}

#[test]
fn more_forks_help_only_where_they_were_the_limit() {
    let waves = || {
        let steps =
            [(0, "a", 0.0, &[2.0][..]), (0, "b", 0.0, &[2.0]), (0, "c", 1.9995, &[2.0]), (0, "d", 1.9995, &[2.0])];
        Timeline { forks: 2, ..played(&["nap"], &steps) }
    };
    gives(&waves(), &[(2.0, "Set forks = 4,")]);
    let changes: [fn(&mut Timeline); 6] = [
        |run| run.calls.clear(),
        |run| run.forks = 3,
        |run| run.tasks[0].is_throttled = true,
        |run| run.jobs.iter_mut().for_each(|job| job.spent.cpu = 1.9),
        |run| run.spans[3].after.cpu = 3.0,
        |run| run.calls[0].route = "local".into(),
    ];
    for change in changes {
        let mut run = waves();
        change(&mut run);
        gives(&run, &[]);
    }
}

#[test]
fn a_loop_over_packages_could_be_one_call() {
    for (action, option, expected) in [
        ("apt", "name", &[(1.0, "`name` in the task \"Install\"")][..]),
        ("community.general.apk", "name", &[(1.0, "the work of 3")]),
        ("apt", "deb", &[]),
        ("user", "name", &[]),
    ] {
        let mut run = played(&["Install"], &[(0, "a", 0.0, &[0.5, 3.0, 0.5]), (0, "b", 0.0, &[0.5, 3.0, 0.5])]);
        (run.tasks[0].action, run.tasks[0].looped_option) = (action.into(), Some(option.into()));
        gives(&run, expected);
        run.jobs.iter_mut().for_each(|job| job.waits = vec![(0.5, 0.5)]);
        gives(&run, &[]);
    }
}

#[test]
fn facts_gathered_again_count_unless_another_host_needed_the_time() {
    for (second, expected) in [("a", &[(1.0, "gathering = smart")][..]), ("c", &[])] {
        let steps = [(0, "a", 0.0, &[1.0][..]), (0, "b", 0.0, &[1.0]), (1, second, 2.0, &[1.0]), (1, "b", 2.0, &[1.0])];
        let mut run = played(&["Gathering Facts"; 2], &steps);
        run.tasks.iter_mut().for_each(|task| task.is_gathering = true);
        gives(&run, expected);
    }
}

#[test]
fn a_fallback_needs_a_remedy_and_something_to_be_held_against() {
    let slow = |steps: &[(usize, &str, f64, &[f64])], fix: Option<&str>| {
        let mut run = played(&["one", "two", "three"], steps);
        for call in run.calls.iter_mut().filter(|call| call.host == "slow".into()) {
            (call.fast, call.reason, call.fix) = (false, Some("it is off".into()), fix.map(Into::into));
        }
        run
    };
    let three = [(0, "slow", 0.0, &[0.5][..]), (1, "slow", 1.0, &[0.5]), (2, "slow", 2.0, &[5.0])];
    gives(&slow(&three, Some("Turn it on.")), &[(0.75, "Turn it on. 3 calls left the fast path: it is off.")]);
    gives(&slow(&three, None), &[]);
    gives(&slow(&three[2..], Some("Turn it on.")), &[]);
    gives(&slow(&[three[2], (2, "fast", 7.0, &[1.0])], Some("Turn it on.")), &[(4.0, "1 call left")]);
}

#[test]
fn a_plugin_costs_what_a_new_process_adds_and_the_largest_stake_comes_first() {
    let spans =
        vec![span(0, "a", 0.0, 0.125), span(0, "a", 1.0, 1.625), span(0, "a", 2.0, 2.625), span(0, "a", 3.0, 3.625)];
    let mut run = run(&["render"], spans, vec![]);
    run.jobs = run.spans.iter().map(|span| Job { is_first: span.start > 0.0, ..job(span) }).collect();
    let throwaway = |cause: &str, is_plugin, count| Throwaway { cause: cause.into(), is_plugin, count };
    run.throwaways =
        vec![throwaway("rare", true, 1), throwaway("common", true, 2), throwaway("the debugger", false, 3)];
    gives(&run, &[(1.0, "List common in safe_plugins"), (0.5, "List rare")]);
    run.end = 40.0;
    gives(&run, &[(1.0, "List common")]);
}
