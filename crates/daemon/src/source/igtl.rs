//! A client of an OpenIGTLink server, such as Plus.

use std::io::{self, ErrorKind, Read};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use despeckle_media::igtl::Message;

use super::mailbox::Mailbox;
use crate::frame::LiveFrame;
use crate::threads::{POLL_INTERVAL, StopToken};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
/// A TRANSFORM has 48 bytes and its metadata. With their limits on the count, this bounds the queues.
const TRANSFORM_BYTES: usize = 64 << 10;

/// A connection whose reads give up when the daemon stops or no frames come, even in mid-message.
struct InterruptibleStream<'a> {
    stream: TcpStream,
    opened: Instant,
    mailbox: &'a Mailbox,
    stop: &'a StopToken,
}

impl Read for InterruptibleStream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.stop.requested() {
            self.mailbox.check_silence(self.opened).map_err(io::Error::other)?;
            match self.stream.read(buffer) {
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {}
                outcome => return outcome,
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

pub(super) fn run(
    address: (&str, u16),
    device: Option<&str>,
    mailbox: &Mailbox,
    stop: &StopToken,
) -> Result<()> {
    let stream =
        connect(address).with_context(|| format!("cannot connect to {}:{}", address.0, address.1))?;
    stream.set_read_timeout(Some(POLL_INTERVAL))?;
    let mut connection = InterruptibleStream { stream, opened: Instant::now(), mailbox, stop };
    let mut device = device.map(|name| name.as_bytes().to_vec());
    loop {
        let message = Message::read(&mut connection)?;
        // The next message is still in step, so one that cannot be used is only passed over.
        let used = message.verify().and_then(|()| match message.kind() {
            b"TRANSFORM" => {
                let bytes = message.to_bytes();
                let len = bytes.len();
                ensure!(
                    len <= TRANSFORM_BYTES,
                    "a TRANSFORM has {len} bytes, and the limit is {TRANSFORM_BYTES}"
                );
                mailbox.forward(bytes);
                Ok(())
            }
            b"IMAGE" if device.as_deref().is_none_or(|name| name == message.device()) => {
                let (pixels, envelope) = message.to_image()?;
                device.get_or_insert_with(|| message.device().to_vec());
                mailbox.put(LiveFrame { envelope: Some(Arc::new(envelope)), ..pixels.into() })
            }
            _ => Ok(()),
        });
        if let Err(error) = used {
            mailbox.errors.report(&error);
        }
    }
}
