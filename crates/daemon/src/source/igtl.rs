//! A client of an OpenIGTLink server, such as Plus.

use std::io::{self, ErrorKind, Read};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use despeckle_media::igtl::Message;

use super::mailbox::{Mailbox, Signal};
use crate::frame::LiveFrame;
use crate::threads::{POLL_INTERVAL, StopToken};
use crate::uplink::Uplink;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
/// A server that has sent anything within this time is alive, though its images may have paused.
const ALIVE_FOR: Duration = Duration::from_secs(3);

pub(super) struct Server<'a> {
    pub address: (&'a str, u16),
    /// The header version to ask for.
    pub version: u8,
}

/// A connection whose reads give up when the daemon stops or nothing comes, even in mid-message.
struct InterruptibleStream<'a> {
    stream: TcpStream,
    opened: Instant,
    last_heard: Instant,
    mailbox: &'a Mailbox,
    stop: &'a StopToken,
}

impl Read for InterruptibleStream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.stop.requested() {
            match self.stream.read(buffer) {
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {}
                outcome => return outcome.inspect(|_| self.last_heard = Instant::now()),
            }
            if self.last_heard.elapsed() > ALIVE_FOR {
                self.mailbox.check_silence(self.opened).map_err(io::Error::other)?;
            }
        }
        Ok(0)
    }
}

fn connect(address: (&str, u16)) -> io::Result<TcpStream> {
    let mut outcome = Err(ErrorKind::AddrNotAvailable.into());
    for address in address.to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
    }
    outcome
}

/// `device` names the images to filter. If it is `None`, it becomes the first name that comes, and so stays the same
/// when the connection is made again.
pub(super) fn run(
    server: &Server<'_>,
    device: &mut Option<Vec<u8>>,
    mailbox: &Mailbox,
    uplink: &Uplink,
    stop: &StopToken,
) -> Result<()> {
    let (host, port) = server.address;
    let stream = connect(server.address).with_context(|| format!("cannot connect to {host}:{port}"))?;
    stream.set_read_timeout(Some(POLL_INTERVAL))?;
    let _link = uplink.open(&stream, (server.version == 2).then(Message::greeting))?;
    let opened = Instant::now();
    let mut connection = InterruptibleStream { stream, opened, last_heard: opened, mailbox, stop };
    loop {
        let message = Arc::new(Message::read(&mut connection)?);
        // The next message is still in step, so a damaged one is only passed over.
        if let Err(error) = message.verify() {
            mailbox.errors.report(&error);
            continue;
        }
        if message.kind() == b"IMAGE" && device.as_deref().is_none_or(|name| name == message.device()) {
            let taken = message.to_image().and_then(|(pixels, envelope)| {
                mailbox.put(LiveFrame { envelope: Some(Arc::new(envelope)), ..pixels.into() })
            });
            let Err(error) = taken else {
                device.get_or_insert_with(|| message.device().to_vec());
                continue;
            };
            mailbox.errors.report(&error.context("it is passed on unfiltered"));
        } else if message.kind() == b"IMAGE"
            && mailbox.signal() == Signal::Lost
            && mailbox.errors.current().is_none()
        {
            let [wanted, other] =
                [device.as_deref().unwrap_or_default(), message.device()].map(<[u8]>::escape_ascii);
            mailbox
                .errors
                .report(&anyhow!("no images come from {wanted}, and those of {other} are not filtered"));
        }
        while !mailbox.forward(&message) && stop.sleep(Duration::from_millis(1)) {}
    }
}
