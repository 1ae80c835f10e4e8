//! What a command is in the middle of, kept where it outlives a crash.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::FromRawFd;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

/// Lines of JSON, in a file that is only in memory.
static JOURNAL: OnceLock<File> = OnceLock::new();

#[derive(Serialize, Deserialize)]
pub enum Entry {
    /// A folder of unfinished files was made.
    WorkFolder(OsString),
    Reading(OsString),
    /// Work began on the file of a batch that this number stands for.
    Began(u64),
    /// That work ended with this outcome, or with null if it was put off.
    Ended(u64, serde_json::Value),
    /// The process died, for this reason.
    Crashed(String),
}

/// Begins a journal, which the processes that are forked from this one share.
pub fn open() -> io::Result<()> {
    // SAFETY: the name ends in NUL, and the new descriptor gets one owner.
    let file = unsafe {
        let descriptor = libc::memfd_create(c"journal".as_ptr(), libc::MFD_CLOEXEC);
        if descriptor < 0 || libc::fcntl(descriptor, libc::F_SETFL, libc::O_APPEND) < 0 {
            return Err(io::Error::last_os_error());
        }
        File::from_raw_fd(descriptor)
    };
    JOURNAL.get_or_init(|| file);
    Ok(())
}

/// Does nothing unless there is a journal.
pub fn add(entry: &Entry) {
    if let Some((mut journal, line)) = JOURNAL.get().zip(serde_json::to_string(entry).ok()) {
        // The work itself can go on without the entry.
        let _ = journal.write_all((line + "\n").as_bytes());
    }
}

pub fn entries() -> io::Result<Vec<Entry>> {
    let Some(journal) = JOURNAL.get() else { return Ok(Vec::new()) };
    let mut bytes = vec![0; journal.metadata()?.len() as usize];
    journal.read_exact_at(&mut bytes, 0)?;
    Ok(serde_json::Deserializer::from_slice(&bytes).into_iter().map_while(Result::ok).collect())
}
