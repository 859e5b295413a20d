//! The files in a payload's zip, each named by a hash of its path and content.

use std::collections::hash_map::{Entry, HashMap};
use std::io::{Cursor, Read};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use base64::prelude::*;
use bytes::Bytes;
use memchr::memmem;
use sha2::{Digest, Sha256};

use crate::lock;

#[derive(Clone)]
pub struct File {
    pub digest: Arc<str>,
    pub name: String,
    pub deflated: bool,
    /// As it was in the zip.
    pub stored: Bytes,
}

pub struct Archive {
    /// The last one is the manifest, which lists the others.
    pub files: Vec<File>,
    pub digest: Arc<str>,
    /// Its module is ansible-core's own. Up to 2.18, one of a role has the same kind of name.
    pub is_builtin: bool,
    /// Some of its code may look for its own files, or hand them to another interpreter.
    pub on_disk: bool,
    /// A package of its own that takes long to import, and that an agent may keep imported.
    pub large_package: Option<&'static str>,
}

/// By name and by file. Importing one does not look at the machine.
const LARGE_PACKAGE: (&str, &str) = ("ansible.module_utils.facts", "ansible/module_utils/facts/default_collectors.py");

/// These only work out names from their own path.
const CONTENT_IN_MEMORY: [&str; 4] = [
    "ansible/module_utils/basic.py",
    "ansible/module_utils/pycompat24.py",
    "ansible/module_utils/_internal/_deprecator.py",
    "ansible/module_utils/_internal/_ansiballz/_loader.py",
];
const SIGNS_OF_DISK: [&str; 12] = [
    "__file__",
    "_modlib_path",
    "sys.path",
    "importlib.resources",
    "importlib_resources",
    "import resources",
    "metadata, resources",
    // A process that these spawn imports the module anew. `module_utils.facts` uses the package for threads alone.
    "multiprocessing.Process",
    "multiprocessing.Pool",
    "multiprocessing.get_context",
    "set_start_method",
    "ProcessPoolExecutor",
];

fn digest(name: &str, content: &[u8]) -> Arc<str> {
    let hash = Sha256::new().chain_update(name).chain_update([0]).chain_update(content).finalize();
    BASE64_STANDARD_NO_PAD.encode(&hash[..18]).into()
}

/// Each file that has been unpacked, by name and stored form, and whether it shows signs of needing a disk.
/// Most of a module's files are those of every other.
type Unpacked = HashMap<(String, bool, Bytes), (File, bool)>;

impl Archive {
    fn read(encoded: &[u8], unpacked: &mut Unpacked) -> Result<Self, Box<dyn std::error::Error>> {
        let mut zip = zip::ZipArchive::new(Cursor::new(BASE64_STANDARD.decode(encoded)?))?;
        let (mut files, mut on_disk) = (Vec::new(), false);
        for index in 0..zip.len() {
            let mut stored = Vec::new();
            let mut member = zip.by_index_raw(index)?;
            member.read_to_end(&mut stored)?;
            let deflated = member.compression() != zip::CompressionMethod::Stored;
            let key = (member.name().to_owned(), deflated, stored.into());
            drop(member);
            let (file, needs_disk) = match unpacked.entry(key) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    let (name, deflated, stored) = entry.key().clone();
                    let mut content = Vec::new();
                    zip.by_index(index)?.read_to_end(&mut content)?;
                    let needs_disk = !CONTENT_IN_MEMORY.contains(&name.as_str())
                        && SIGNS_OF_DISK.iter().any(|sign| memmem::find(&content, sign.as_bytes()).is_some());
                    entry.insert((File { digest: digest(&name, &content), name, deflated, stored }, needs_disk))
                }
            };
            on_disk |= *needs_disk;
            files.push(file.clone());
        }
        let manifest = serde_json::to_vec(&files.iter().map(|file| &*file.digest).collect::<Vec<_>>())?;
        let digest = digest("", &manifest);
        files.push(File { digest: digest.clone(), name: String::new(), deflated: false, stored: manifest.into() });
        let large_package = files.iter().any(|file| file.name == LARGE_PACKAGE.1).then_some(LARGE_PACKAGE.0);
        Ok(Self { files, digest, is_builtin: false, on_disk, large_package })
    }
}

/// The archives seen in this run, by module name. One name has more than one only where roles differ.
#[derive(Default)]
pub struct Archives {
    /// Where ansible-core is installed.
    packages: PathBuf,
    known: Mutex<(HashMap<String, Vec<Seen>>, Unpacked)>,
}

struct Seen {
    encoded: Box<[u8]>,
    archive: Arc<Archive>,
}

impl Archives {
    pub fn new(packages: PathBuf) -> Self {
        Self { packages, known: Mutex::default() }
    }

    fn is_builtin(&self, name: &str, archive: &Archive) -> bool {
        let Some(short) = name.strip_prefix("ansible.modules.") else { return false };
        let path = format!("ansible/modules/{short}.py");
        let installed = std::fs::read(self.packages.join(&path)).map(|content| digest(&path, &content));
        installed.is_ok_and(|installed| archive.files.iter().any(|file| file.digest == installed))
    }

    /// The error is the reason why the module has to run as an ordinary command.
    pub fn get(&self, name: &str, encoded: &[u8]) -> Result<Arc<Archive>, String> {
        let (by_name, unpacked) = &mut *lock(&self.known);
        let seen = by_name.entry(name.into()).or_default();
        if let Some(seen) = seen.iter().find(|seen| *seen.encoded == *encoded) {
            return Ok(seen.archive.clone());
        }
        let archive = Archive::read(encoded, unpacked)
            .map_err(|error| format!("the module's zip file cannot be read: {error}"))?;
        let archive = Arc::new(Archive { is_builtin: self.is_builtin(name, &archive), ..archive });
        seen.push(Seen { encoded: encoded.into(), archive: archive.clone() });
        Ok(archive)
    }
}
