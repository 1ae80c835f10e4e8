//! An OpenIGTLink server, for 3D Slicer and its kin. Each client has a queue, and a thread for each direction.

use std::collections::VecDeque;
use std::io::Write;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use despeckle_media::igtl::{Message, Status};
use parking_lot::{Condvar, Mutex};
use tracing::{debug, warn};

use super::state::{MAX_CLIENTS, SinkInput, SinkState};
use crate::frame::{Content, OutputFrame};
use crate::source::{BURST, MESSAGE_LIMITS};
use crate::threads::{POLL_INTERVAL, StopToken};

/// A client that takes nothing for this long is gone.
const STALL_TIMEOUT: Duration = Duration::from_secs(10);
/// How often the same STATUS is sent again.
const STATUS_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub(super) struct Options {
    pub address: SocketAddr,
    /// Of the messages that we make ourselves.
    pub version: u8,
    pub allow_commands: bool,
}

impl Options {
    fn takes_commands_from(self, peer: SocketAddr) -> bool {
        self.allow_commands || peer.ip().to_canonical().is_loopback()
    }
}

#[derive(Clone)]
enum Outgoing {
    /// Encoded by the first client to need it.
    Scan(Arc<OutputFrame>, Arc<OnceLock<Result<Message>>>),
    Message(Arc<Message>),
}

impl Outgoing {
    /// The device of a picture, which a newer one can stand for. The stream's own has no name here.
    fn picture_of(&self) -> Option<Option<&[u8]>> {
        match self {
            Self::Scan(..) => Some(None),
            Self::Message(message) => (message.kind() == b"IMAGE").then(|| Some(message.device())),
        }
    }

    fn len(&self) -> usize {
        if let Self::Message(message) = self { message.bytes().len() } else { 0 }
    }
}

struct Client {
    socket: TcpStream,
    /// With the time that each was queued.
    queue: Mutex<VecDeque<(Outgoing, Instant)>>,
    filled: Condvar,
}

struct Clients {
    /// It does not block.
    listener: TcpListener,
    all: Mutex<Vec<Arc<Client>>>,
    /// Those that have no threads yet.
    new: Mutex<Vec<(Arc<Client>, SocketAddr)>>,
}

impl Clients {
    /// It is called before each message too, so that a client misses nothing from the moment that it is connected.
    fn accept(&self) {
        // A failure to accept is that client's, or passes when descriptors are free again.
        let mut all = self.all.lock();
        for (socket, peer) in std::iter::from_fn(|| self.listener.accept().ok()).take(MAX_CLIENTS) {
            if all.len() < MAX_CLIENTS {
                let client = Arc::new(Client { socket, queue: Mutex::default(), filled: Condvar::new() });
                all.push(client.clone());
                self.new.lock().push((client, peer));
            }
        }
    }
}

struct Input {
    clients: Arc<Clients>,
    stream: String,
    version: u8,
    /// The last STATUS that stood for a frame, and when it was sent.
    told: Option<(Status, Instant)>,
}

impl Input {
    fn enqueue(&self, item: &Outgoing) -> u64 {
        self.clients.accept();
        self.clients.all.lock().iter().map(|client| client.enqueue(item)).sum()
    }

    fn tell(&mut self, status: Status, text: &str) -> u64 {
        if self.told.is_some_and(|(told, time)| told == status && time.elapsed() < STATUS_INTERVAL) {
            return 0;
        }
        self.told = Some((status, Instant::now()));
        self.enqueue(&Outgoing::Message(Message::status(self.version, &self.stream, status, text).into()))
    }
}

impl SinkInput for Input {
    /// A reconstructor would paste any picture into the anatomy, so only new frames go out as one.
    fn push(&mut self, output: &Arc<OutputFrame>, _: bool) -> u64 {
        match output.content {
            Content::NoSignal => self.tell(Status::NotReady, "No signal"),
            Content::Repeat(_) => self.tell(Status::TimeOut, "No new frame"),
            Content::New(_) => {
                // Late frames may alternate with new ones, and are no reason for a flood of messages.
                let is_over = |&(status, time): &(Status, Instant)| {
                    status == Status::NotReady
                        || status == Status::TimeOut && time.elapsed() >= STATUS_INTERVAL
                };
                let dropped =
                    if self.told.as_ref().is_some_and(is_over) { self.tell(Status::Ok, "OK") } else { 0 };
                dropped + self.enqueue(&Outgoing::Scan(output.clone(), Arc::default()))
            }
        }
    }

    fn forward(&mut self, message: &Arc<Message>) -> u64 {
        self.enqueue(&Outgoing::Message(message.clone()))
    }
}

pub(super) fn serve(options: Options, state: &SinkState, stop: &StopToken) -> Result<()> {
    let listener = TcpListener::bind(options.address).context("cannot listen")?;
    listener.set_nonblocking(true)?;
    let clients = Arc::new(Clients { listener, all: Mutex::default(), new: Mutex::default() });
    state.open(Input {
        clients: clients.clone(),
        stream: state.stream.clone(),
        version: options.version,
        told: None,
    });
    state.errors.clear();
    std::thread::scope(|scope| {
        while stop.sleep(POLL_INTERVAL) {
            clients.accept();
            let new = std::mem::take(&mut *clients.new.lock());
            for (client, peer) in new {
                let (clients, reader) = (&clients, client.clone());
                let may_command = options.takes_commands_from(peer);
                scope.spawn(move || reader.listen(peer, may_command, state));
                scope.spawn(move || {
                    debug!("{}: sink {}: {peer} joined", state.stream, state.config.kind);
                    // However it ends, the client has gone, and nobody else is affected.
                    let _ =
                        (client.serve(options.version, state, stop), client.socket.shutdown(Shutdown::Both));
                    clients.all.lock().retain(|other| !Arc::ptr_eq(other, &client));
                    debug!("{}: sink {}: {peer} left", state.stream, state.config.kind);
                });
            }
        }
        // This ends any write that is stalled.
        clients.all.lock().iter().for_each(|client| drop(client.socket.shutdown(Shutdown::Both)));
    });
    Ok(())
}

impl Client {
    /// Returns how many items were dropped to make room. A slow client loses pictures first, and so stays up to date.
    fn enqueue(&self, item: &Outgoing) -> u64 {
        let (mut queue, now) = (self.queue.lock(), Instant::now());
        let before = queue.len();
        if let Some(device) = item.picture_of() {
            let alike = queue.iter().filter(|(other, _)| other.picture_of() == Some(device)).count();
            let mut newer = alike;
            queue.retain(|(other, queued)| {
                other.picture_of() != Some(device) || {
                    newer -= 1;
                    newer == 0 || newer + 1 < BURST.0 && now - *queued < BURST.1
                }
            });
        }
        let mut bytes: usize = queue.iter().map(|(other, _)| other.len()).sum();
        while queue.len() >= MESSAGE_LIMITS.0 || bytes >= MESSAGE_LIMITS.1 {
            bytes -= queue.pop_front().map_or(0, |(oldest, _)| oldest.len());
        }
        let dropped = before - queue.len();
        queue.push_back((item.clone(), now));
        self.filled.notify_one();
        dropped as u64
    }

    fn serve(&self, version: u8, state: &SinkState, stop: &StopToken) -> Result<()> {
        let mut socket = &self.socket;
        socket.set_nodelay(true)?;
        socket.set_write_timeout(Some(STALL_TIMEOUT))?;
        let encode = |output: &OutputFrame| {
            let (pixels, envelope) = output.to_igtl(state.config.unfiltered, &state.stream, version)?;
            envelope.seal(&pixels)
        };
        while !stop.requested() {
            match self.next(Instant::now() + POLL_INTERVAL) {
                Some(Outgoing::Message(message)) => socket.write_all(message.bytes())?,
                Some(Outgoing::Scan(output, encoded)) => match encoded.get_or_init(|| encode(&output)) {
                    Ok(message) => socket.write_all(message.bytes())?,
                    Err(error) => drop(state.errors.report(error)),
                },
                None => {}
            }
        }
        Ok(())
    }

    fn next(&self, deadline: Instant) -> Option<Outgoing> {
        let mut queue = self.queue.lock();
        self.filled.wait_while_until(&mut queue, |queue| queue.is_empty(), deadline);
        queue.pop_front().map(|(item, _)| item)
    }

    /// Passes what the client sends on to the source, if it `may_command`. All else is discarded, so that the client
    /// never blocks on us.
    fn listen(&self, peer: SocketAddr, may_command: bool, state: &SinkState) {
        let (mut socket, about) =
            (&self.socket, format!("{}: sink {}: {peer}", state.stream, state.config.kind));
        if may_command {
            while let Ok(message) = Message::read(&mut socket) {
                if message.verify().is_err() || !state.uplink.send(&message) {
                    debug!("{about}: a message is damaged, or has no OpenIGTLink source to go to");
                }
            }
        } else if socket.peek(&mut [0]).is_ok_and(|read| read > 0) {
            warn!("{about}: its messages are not passed on, since the sink lacks allow_commands");
        }
        let _ = std::io::copy(&mut socket, &mut std::io::sink());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_may_command_unless_that_is_allowed() {
        for (peer, is_local) in
            [("127.0.0.1:1", true), ("[::ffff:127.0.0.1]:1", true), ("192.0.2.7:1", false)]
        {
            let address = peer.parse().unwrap();
            let takes =
                |allow_commands| Options { address, version: 1, allow_commands }.takes_commands_from(address);
            assert_eq!([takes(false), takes(true)], [is_local, true], "{peer}");
        }
    }
}
