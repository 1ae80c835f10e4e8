//! What passes between the daemon and a decoder.
//!
//! Pixels pass through shared memory, where the daemon uses them in place. All else is lines of JSON
//! on a socket: the daemon sends a [`Job`], the child sends [`Message`]s, and the daemon answers each
//! with the blocks of memory that it is done with.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::memory::BlockId;

/// What to decode. It is not put on the command line, where others could read a password.
#[derive(Serialize, Deserialize)]
pub(crate) enum Job {
    /// To be read again and again.
    File(OsString),
    Network(String),
}

/// What the child sends to the daemon.
#[derive(Serialize, Deserialize)]
pub(super) enum Message {
    /// A file has been opened, and says that tissue is shown in these places.
    Opened(Vec<[usize; 4]>),
    Frame(Header),
    Ended,
    Failed(String),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    pub block: BlockId,
    /// If they have changed.
    pub caps: Option<String>,
    pub flags: u32,
    pub range: Option<(u16, u16)>,
    pub timing: Timing,
}

/// A frame's place in a file.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Timing {
    pub time: Duration,
    pub duration: Option<Duration>,
}

/// Either end of the socket.
pub(super) struct Connection {
    socket: BufReader<UnixStream>,
    line: Vec<u8>,
}

impl Connection {
    pub fn new(socket: UnixStream) -> Self {
        Self { socket: BufReader::new(socket), line: Vec::new() }
    }

    pub fn send(&mut self, message: &impl Serialize) -> Result<()> {
        Ok(self.socket.get_mut().write_all((serde_json::to_string(message)? + "\n").as_bytes())?)
    }

    /// `None` if the socket's timeout passes first.
    pub fn receive<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        match self.socket.read_until(b'\n', &mut self.line) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
            read => read.map_err(Into::into).and_then(|_| {
                ensure!(self.line.ends_with(b"\n"), "the other process has gone");
                Ok(serde_json::from_slice(&std::mem::take(&mut self.line))?)
            }),
        }
    }
}
