//! The way back from a stream's OpenIGTLink clients to its source.

use std::io::Write;
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use anyhow::Result;
use despeckle_media::igtl::Message;
use parking_lot::Mutex;

/// A server that takes nothing for this long is connected to again.
const STALL_TIMEOUT: Duration = Duration::from_secs(5);

/// The count and the length of the subscriptions that are remembered.
const SUBSCRIPTION_LIMITS: (usize, usize) = (32, 64 << 10);

#[derive(Default)]
pub(super) struct Uplink(Mutex<State>);

#[derive(Default)]
struct State {
    /// To the source, while there is one.
    connection: Option<TcpStream>,
    /// What clients have asked the server to keep sending. They cannot see that it has restarted, so we ask again.
    subscriptions: Vec<Message>,
}

impl State {
    fn remember(&mut self, message: &Message) {
        let subject = |message: &Message| match message.kind().split_at_checked(4) {
            Some((b"STT_" | b"STP_", kind)) => Some((kind.to_vec(), message.device().to_vec())),
            _ => (message.kind() == b"CLIENTINFO").then(Default::default),
        };
        let Some(new) = subject(message) else { return };
        // A stop need not name its device.
        let is_stop = message.kind().starts_with(b"STP_");
        self.subscriptions
            .retain(|old| subject(old).is_none_or(|old| old.0 != new.0 || old.1 != new.1 && !is_stop));
        if !is_stop
            && self.subscriptions.len() < SUBSCRIPTION_LIMITS.0
            && message.bytes().len() <= SUBSCRIPTION_LIMITS.1
        {
            self.subscriptions.push(message.clone());
        }
    }
}

/// Closes the connection when it is dropped.
pub(super) struct OpenUplink<'a>(&'a Uplink, TcpStream);

impl Uplink {
    /// `greeting` goes ahead of any client's message.
    pub fn open(&self, mut stream: &TcpStream, greeting: Option<Message>) -> Result<OpenUplink<'_>> {
        stream.set_nodelay(true)?;
        stream.set_write_timeout(Some(STALL_TIMEOUT))?;
        let open = OpenUplink(self, stream.try_clone()?);
        let mut state = self.0.lock();
        greeting
            .iter()
            .chain(&state.subscriptions)
            .try_for_each(|message| stream.write_all(message.bytes()))?;
        state.connection = Some(stream.try_clone()?);
        drop(state);
        Ok(open)
    }

    /// Says whether it was sent. Only a subscription is kept for later, since a late command could do harm.
    pub fn send(&self, message: &Message) -> bool {
        let mut state = self.0.lock();
        state.remember(message);
        let connection = &mut state.connection;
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
        self.0.0.lock().connection = None;
    }
}
