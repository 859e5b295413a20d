//! Python files compiled once on the controller, for every host whose Python has the same bytecode.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;

use super::archive::File;

/// A file's marshalled code, deflated. Empty where the agent is to compile the file itself.
pub type Compile = dyn Fn(&File) -> Vec<u8> + Send + Sync;

pub struct Bytecode {
    dialect: String,
    compile: Arc<Compile>,
    by_digest: tokio::sync::Mutex<HashMap<Arc<str>, Bytes>>,
}

impl Bytecode {
    pub fn new(dialect: String, compile: Arc<Compile>) -> Self {
        Self { dialect, compile, by_digest: Default::default() }
    }

    /// One entry for each file.
    pub async fn of(&self, files: &[&File], dialect: &str) -> Vec<Bytes> {
        if dialect != self.dialect {
            return vec![Bytes::new(); files.len()];
        }
        let mut known = self.by_digest.lock().await;
        let new: Vec<File> =
            files.iter().filter(|file| !known.contains_key(&file.digest)).map(|file| (*file).clone()).collect();
        if !new.is_empty() {
            let compile = self.compile.clone();
            let work = move || new.iter().map(|file| (file.digest.clone(), compile(file).into())).collect::<Vec<_>>();
            known.extend(tokio::task::spawn_blocking(work).await.unwrap_or_default());
        }
        files.iter().map(|file| known.get(&file.digest).cloned().unwrap_or_default()).collect()
    }
}
