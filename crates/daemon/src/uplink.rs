//! The way back from a stream's OpenIGTLink clients to its source.

use std::io::Write;
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use anyhow::Result;
use despeckle_media::igtl::Message;
use parking_lot::Mutex;

/// A server that takes nothing for this long is connected to again.
const STALL_TIMEOUT: Duration = Duration::from_secs(5);

/// The connection to the source, while there is one.
#[derive(Default)]
pub(super) struct Uplink(Mutex<Option<TcpStream>>);

/// Closes the connection when it is dropped.
pub(super) struct OpenUplink<'a>(&'a Uplink, TcpStream);

impl Uplink {
    /// `greeting` goes ahead of any client's message.
    pub fn open(&self, mut stream: &TcpStream, greeting: Option<Message>) -> Result<OpenUplink<'_>> {
        stream.set_nodelay(true)?;
        stream.set_write_timeout(Some(STALL_TIMEOUT))?;
        greeting.map_or(Ok(()), |greeting| stream.write_all(greeting.bytes()))?;
        let open = OpenUplink(self, stream.try_clone()?);
        *self.0.lock() = Some(stream.try_clone()?);
        Ok(open)
    }

    /// Says whether it was sent. Nothing is kept for later, since a late command could do harm.
    pub fn send(&self, message: &Message) -> bool {
        let mut connection = self.0.lock();
        // Half a message would put the server out of step.
        if let Some(broken) = connection.take_if(|stream| stream.write_all(message.bytes()).is_err()) {
            let _ = broken.shutdown(Shutdown::Both);
        }
        connection.is_some()
    }
}

impl Drop for OpenUplink<'_> {
    fn drop(&mut self) {
        // This ends any write that is stalled, and so holds the lock.
        let _ = self.1.shutdown(Shutdown::Both);
        *self.0.0.lock() = None;
    }
}
