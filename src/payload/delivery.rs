//! Gets a payload's files to an agent. They cross the network once: a relay lends them to the agents beneath it.

use super::{Archive, Bytecode};
use crate::process::Input;
use crate::wire::Link;
use crate::wire::frame::{self, Kind};
use crate::wire::message::Loan;

/// Queues the files that the agent lacks, so that they arrive before any later request.
pub async fn deliver(archive: &Archive, bytecode: &Bytecode, link: &Link) {
    let mut held = link.files.lock().await;
    if held.contains(&archive.digest) {
        return;
    }
    let missing: Vec<_> = archive.files.iter().filter(|file| !held.contains(&file.digest)).collect();
    match &link.peer().relay {
        Some(relay) => {
            Box::pin(deliver(archive, bytecode, relay)).await;
            let loan = Loan::Files {
                compiled: relay.peer().dialect == link.peer().dialect,
                digests: missing.iter().map(|file| &*file.digest).collect(),
            };
            link.send(Input::Lend(frame::document(&loan).into())).await;
        }
        None => {
            let compiled = bytecode.of(&missing, &link.peer().dialect).await;
            let files = || missing.iter().zip(&compiled);
            let entries: Vec<_> = files()
                .map(|(file, code)| (&*file.digest, &file.name, file.deflated, file.stored.len(), code.len(), true))
                .collect();
            let head = frame::document(&entries);
            let bodies = files().flat_map(|(file, code)| [&file.stored[..], code]);
            let parts: Vec<&[u8]> = [&head[..]].into_iter().chain(bodies).collect();
            link.send_frame(Kind::Files, 0, &parts).await;
        }
    }
    held.extend(missing.iter().map(|file| file.digest.clone()));
}
