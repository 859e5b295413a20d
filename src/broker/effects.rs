//! What a module may do to its machine, as far as its name and its result tell.

use memchr::memmem;

/// ansible-core's modules that neither look at processes nor remove an account or a mount.
const HEEDLESS: [&str; 14] = [
    "assemble",
    "async_status",
    "blockinfile",
    "copy",
    "file",
    "find",
    "getent",
    "lineinfile",
    "package_facts",
    "ping",
    "replace",
    "slurp",
    "stat",
    "tempfile",
];
/// Without white space, which JSON allows on both sides of the colon.
const SIGNS: [&[u8]; 2] = [b"\"changed\":true", b"\"failed\":true"];

fn builtin(module: &str) -> Option<&str> {
    module.strip_prefix("ansible.modules.")
}

pub fn ignores_other_processes(module: &str) -> bool {
    builtin(module).is_some_and(|name| HEEDLESS.contains(&name))
}

/// Reads a module's output for a sign that it has changed something.
pub struct Changes {
    pub are_possible: bool,
    /// A sign may begin in one piece and end in the next.
    tail: Vec<u8>,
}

impl Changes {
    /// `None` stands for a command, or a module of someone else's. Only ansible-core's modules are taken at their word, except those that
    /// wait for another process's work.
    pub fn of(module: Option<&str>) -> Self {
        let is_believed =
            module.and_then(builtin).is_some_and(|name| !matches!(name, "command" | "async_status" | "wait_for"));
        Self { are_possible: !is_believed, tail: Vec::new() }
    }

    pub fn none() -> Self {
        Self { are_possible: false, tail: Vec::new() }
    }

    pub fn read(&mut self, output: &[u8]) {
        if !self.are_possible {
            self.tail.extend(output.iter().filter(|byte| !byte.is_ascii_whitespace()));
            self.are_possible = SIGNS.iter().any(|sign| memmem::find(&self.tail, sign).is_some());
            self.tail.drain(..self.tail.len().saturating_sub(SIGNS[0].len()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_builtin_module_that_reports_no_change_has_made_none() {
        for (module, pieces, expected) in [
            (Some("ansible.modules.file"), &[r#"{"changed": false}"#][..], false),
            (Some("ansible.modules.ping"), &[r#"{"ping": "pong"}"#], false),
            (Some("ansible.modules.file"), &[r#"{"path": "x", "chan"#, r#"ged": tr"#, "ue}"], true),
            (Some("ansible.modules.file"), &[r#"{"changed":true}"#], true),
            (Some("ansible.modules.file"), &[r#"{"changed" "#, "\t:\r\n                    ", "true}"], true),
            (Some("ansible.modules.file"), &[r#"{"changed": false, "msg": "\"changed\": true"}"#], false),
            (Some("ansible.modules.apt"), &[r#"{"failed": true}"#], true),
            (Some("ansible.modules.command"), &[r#"{"changed": false}"#], true),
            (Some("ansible_collections.acme.tools.plugins.modules.file"), &[r#"{"changed": false}"#], true),
            (None, &[], true),
        ] {
            let mut changes = Changes::of(module);
            pieces.iter().for_each(|piece| changes.read(piece.as_bytes()));
            assert_eq!(changes.are_possible, expected, "{module:?} {pieces:?}");
        }
    }
}
