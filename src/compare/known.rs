//! What a second run cannot teach.

/// Numbers that go up and down. Two runs can agree on one by chance, or because they share an SSH connection.
const GAUGES: &[&str] = &[
    // How long a task took.
    "delta",
    "elapsed",
    "attempts",
    // Facts.
    "date_time",
    "loadavg",
    "memfree_mb",
    "memory_mb",
    "swapfree_mb",
    "size_available",
    "block_available",
    "block_used",
    "inode_available",
    "inode_used",
    "SSH_CLIENT",
    "SSH_CONNECTION",
    "XDG_SESSION_ID",
    // A systemd unit's status.
    "MemoryAvailable",
    "MemoryCurrent",
    "MemorySwapCurrent",
    "TasksCurrent",
];

/// The variables in the fact `env` that say how the module's process was started.
const LINEAGE: &[&str] = &["_", "SHLVL", "SUDO_COMMAND", "SSH_TTY", "TERM"];

/// How each begins and ends.
const SSH_NOTICES: &[(&str, &str)] = &[
    ("Shared connection to ", " closed."),
    ("Connection to ", " closed."),
    ("Warning: Permanently added ", " to the list of known hosts."),
    ("ControlSocket ", " already exists, disabling multiplexing"),
];

fn fact(key: &str) -> &str {
    key.strip_prefix("ansible_").unwrap_or(key)
}

pub fn is_gauge(key: &str) -> bool {
    GAUGES.contains(&fact(key))
}

/// The words of a systemd unit's properties, such as `Requires`, come in any order.
pub fn holds_sets(key: &str) -> bool {
    key == "status"
}

/// Whether the order of the names in the list under `key` counts. A module's list may have come from a set.
pub fn is_ordered(key: &str, is_rendered: bool) -> bool {
    key == "cmd" || (is_rendered && fact(key) != "interfaces")
}

/// Whether `key`, in the dictionary that `parent` names, is left out of the comparison.
pub fn is_left_out(parent: &str, key: &str, has: impl Fn(&str) -> bool) -> bool {
    let is_derived = key.strip_suffix("_lines").is_some_and(|text| matches!(text, "stdout" | "stderr") && has(text));
    let is_traceback = key == "exception" || (parent, key) == ("timedout", "frame");
    is_derived || is_traceback || key.starts_with("_ansible_") || (fact(parent) == "env" && LINEAGE.contains(&key))
}

/// `text` without the frames of Python's tracebacks, and without the notices that the `ssh` program adds.
pub fn without_logs(text: &str) -> String {
    let (mut kept, mut in_traceback) = (String::new(), false);
    for line in text.split_inclusive('\n') {
        if in_traceback && line.starts_with("  ") {
            continue;
        }
        in_traceback = line.trim_end().ends_with("Traceback (most recent call last):");
        if !SSH_NOTICES.iter().any(|(start, end)| line.starts_with(start) && line.trim_end().ends_with(end)) {
            kept.push_str(line);
        }
    }
    kept
}
