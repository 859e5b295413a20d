//! Each row is a result without hopstack, with it, and without it again.

use hopstack::compare::Status;
use serde_json::{Value, json};

use crate::{compared, record};

fn fields(results: Value) -> Vec<String> {
    let runs = [0, 1, 2].map(|run| vec![record("task", "host", Status::Ok, results[run].clone())]);
    compared(runs).differences.into_iter().flat_map(|found| found.fields).map(|field| field.field).collect()
}

fn differs(texts: [&str; 3]) -> bool {
    !fields(texts.map(|text| json!({"stdout": text})).to_vec().into()).is_empty()
}

#[test]
fn what_changes_by_itself_is_no_difference() {
    for texts in [
        ["04:15:41.1", "04:16:02.7", "04:16:09.3"],
        ["04:15", "04:16", "04:16"],
        ["pid=12 user=app", "pid=340 user=app", "pid=5600 user=app"],
        ["/tmp/ansible-tmp-1.2-3/source", "/tmp/ansible-tmp-4.5-6.hopstack/source", "/tmp/ansible-tmp-7.8-9/source"],
        ["Mem: 2400 1210 300\nSwap: 0", "Mem: 2400 1260 301\nSwap: 0", "Mem: 2400 1190 300\nSwap: 0"],
        ["key aB/c+d=", "key e/f/g/h=", "key ijk/lm="],
        ["a\nb\nc", "c\nb\na", "a\nc\nb"],
        ["a b c", "c b a", "a c b"],
        ["log\none", "log\none\ntwo", "log\none\ntwo\nthree"],
        ["Shared connection to host closed.\r\n", "", "Shared connection to host closed.\r\n"],
        [
            "Traceback (most recent call last):\n  File a\nOSError",
            "Traceback (most recent call last):\n  File b\n  File c\nOSError",
            "Traceback (most recent call last):\n  File a\nOSError",
        ],
    ] {
        assert!(!differs(texts), "{texts:?}");
    }
}

#[test]
fn the_rest_of_such_text_is_compared() {
    for texts in [
        ["same", "other", "same"],
        ["8080", "8081", "8080"],
        ["out\nerr", "err\nout", "out\nerr"],
        ["a b", "a  b", "a b"],
        ["uid=0 gid=9", "uid=9 gid=0", "uid=0 gid=9"],
        ["one\r\n", "one\n", "one\r\n"],
        ["04:15 up", "04:16 down", "04:17 up"],
        ["04:15 port 8080", "04:16 port 8081", "04:17 port 8080"],
        ["pid=12 count=1", "pid=13 count=2", "pid=14 count=1"],
        ["pid 12", "pid 13 more", "pid 14"],
        ["pid 12\r\n", "pid 13\n", "pid 14\r\n"],
        ["pid 12\na=b", "pid 13\na/b", "pid 14\na=b"],
        ["12\nend", "13\nwarning\nend", "14\nend"],
        ["/tmp/x1/source", "/var/x2/source", "/tmp/x3/source"],
        ["log\none", "gone\none\ntwo", "log\none\ntwo\nthree"],
        [
            "Traceback (most recent call last):\n  File a\nOSError",
            "Traceback (most recent call last):\n  File a\nKeyError",
            "Traceback (most recent call last):\n  File a\nOSError",
        ],
    ] {
        assert!(differs(texts), "{texts:?}");
    }
}

#[test]
fn a_difference_is_named_by_its_field() {
    for (results, expected) in [
        (json!([{"a": {"b": 1}}, {"a": {"b": 2}}, {"a": {"b": 1}}]), &["a.b"][..]),
        (json!([{"a": [1, {"b": 1}]}, {"a": [1, {"b": "1"}]}, {"a": [1, {"b": 1}]}]), &["a[1].b"]),
        (json!([{"a": [1]}, {"a": [1, 2]}, {"a": [1]}]), &["a"]),
        (json!([{"a": [1, 2]}, {"a": [2, 1]}, {"a": [1, 2]}]), &["a[0]", "a[1]"]),
        (json!([{"cmd": ["a", "b"]}, {"cmd": ["b", "a"]}, {"cmd": ["a", "b"]}]), &["cmd[0]", "cmd[1]"]),
        (json!([{"a": true}, {"a": false, "b": null}, {"a": true}]), &["a", "b"]),
        (json!([{"pid": 1}, {}, {"pid": 3}]), &["pid"]),
        (json!([{"pid": 1}, {"pid": "2"}, {"pid": 3}]), &["pid"]),
        (json!([{"delta": "0:01"}, {"delta": "never"}, {"delta": "0:01"}]), &["delta"]),
        (json!([{"a": {"x1": 1, "k": 1}}, {"a": {"x2": 1, "k": 2}}, {"a": {"x3": 1, "k": 1}}]), &["a.k"]),
        (json!([{"stdout_lines": ["a"]}, {"stdout_lines": ["b"]}, {"stdout_lines": ["a"]}]), &["stdout_lines[0]"]),
        (json!([{"env": {"HOME": "/a"}}, {"env": {"HOME": "/b"}}, {"env": {"HOME": "/a"}}]), &["env.HOME"]),
    ] {
        assert_eq!(fields(results.clone()), expected, "{results}");
    }
}

#[test]
fn what_no_playbook_can_count_on_is_left_out() {
    for results in [
        json!([{"a": [1, 2, 3]}, {"a": [3, 2, 1]}, {"a": [1, 3, 2]}]),
        json!([{"a": ["lo", "eth0"]}, {"a": ["eth0", "lo"]}, {"a": ["lo", "eth0"]}]),
        json!([{"a": [1]}, {"a": [1, 2]}, {"a": [1, 3, 4]}]),
        json!([{"status": {"After": "a b"}}, {"status": {"After": "b a"}}, {"status": {"After": "a b"}}]),
        json!([{"a": {"x1": 1}}, {"a": {"x2": 1}}, {"a": {"x3": 1}}]),
        json!([{}, {"start": "2"}, {"start": "3"}]),
        json!([{"ansible_memfree_mb": 900}, {"ansible_memfree_mb": 700}, {"ansible_memfree_mb": 900}]),
        json!([{"memory_mb": {"free": 9}}, {"memory_mb": {"free": 10}}, {"memory_mb": {"free": 9}}]),
        json!([{"ansible_env": {"SSH_TTY": "/dev/pts/0"}}, {"ansible_env": {}}, {"ansible_env": {"SSH_TTY": "/dev/pts/0"}}]),
        json!([{"_ansible_x": 1, "exception": "a"}, {"exception": "b"}, {"_ansible_x": 1, "exception": "a"}]),
    ] {
        assert_eq!(fields(results.clone()), [""; 0], "{results}");
    }
}

#[test]
fn the_results_of_a_loop_over_names_are_paired_by_name() {
    let item = |name, rc| json!({"ansible_loop_var": "nic", "nic": name, "rc": rc});
    let stock = json!({"results": [item("lo", 0), item("eth0", 1)]});
    assert!(fields(json!([stock, {"results": [item("eth0", 1), item("lo", 0)]}, stock])).is_empty());
    assert_eq!(fields(json!([stock, {"results": [item("eth0", 0), item("lo", 0)]}, stock])), ["results[1].rc"]);
}

#[test]
fn dictionaries_in_a_list_are_paired_by_their_texts() {
    let mount = |place, free, size| json!({"mount": place, "size_available": free, "size_total": size});
    let stock = json!({"mounts": [mount("/", 5, 9), mount("/srv", 2, 7)]});
    assert!(fields(json!([stock, {"mounts": [mount("/srv", 1, 7), mount("/", 5, 9)]}, stock])).is_empty());
    let resized = json!({"mounts": [mount("/srv", 2, 8), mount("/", 5, 9)]});
    assert_eq!(fields(json!([stock, resized, stock])), ["mounts[1].size_total"]);
}
