//! The agent's code, as a first hop receives it. Any later one gets it from its relay (`_agent/loader.py`).

use std::sync::LazyLock;

use serde_json::json;

use crate::payload::{Bytecode, File};

macro_rules! sources {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../python/hopstack/_agent/", $name, ".py")))),*] };
}

struct Bundle {
    loader: &'static str,
    files: Vec<File>,
    /// The files' names and texts as a Python dictionary.
    sources: String,
}

/// Each file comes after those that it imports.
static BUNDLE: LazyLock<Bundle> = LazyLock::new(|| {
    let [(_, loader), sources @ ..] = sources![
        "loader",
        "relay/wire",
        "relay/loop",
        "relay/mounts",
        "relay/identity",
        "relay/streams",
        "relay/processes",
        "relay/tunnel",
        "relay/scratch",
        "relay/files",
        "relay/fingerprint",
        "runner/store",
        "runner/libraries",
        "runner/task",
        "runner/run_command",
        "runner/preload",
        "runner/brief_stat",
        "runner/modules",
        "main"
    ];
    let file = |(name, source): (&str, &'static str)| {
        let name = format!("<hopstack>/{name}.py");
        File { digest: name.as_str().into(), name, deflated: false, stored: source.into() }
    };
    let entries = sources.map(|(name, source)| format!("{}:{}", json!(name), json!(source)));
    Bundle { loader, files: sources.map(file).into(), sources: format!("{{{}}}", entries.join(",")) }
});

/// The size of a script, the script, and the code that it reads.
pub async fn script(bytecode: &Bytecode, dialect: &str, patience: u64) -> Vec<u8> {
    let Bundle { loader, files, sources } = &*BUNDLE;
    let mut codes = bytecode.of(&Vec::from_iter(files), dialect).await;
    if codes.iter().any(|code| code.is_empty()) {
        codes.clear();
    }
    let sizes = Vec::from_iter(codes.iter().map(|code| code.len()));
    let script = format!("{loader}\nBundle({},{sources},received({sizes:?})).run({patience})", json!(loader));
    [format!("{:08}{script}", script.len()).into_bytes(), codes.concat()].concat()
}
