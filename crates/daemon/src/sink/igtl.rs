//! An OpenIGTLink server, for 3D Slicer and its kin. Each client has a thread and a queue.

use std::collections::VecDeque;
use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use despeckle_media::convert;
use despeckle_media::igtl::Envelope;
use gst_video::VideoFormat;
use parking_lot::{Condvar, Mutex};
use tracing::debug;

use super::state::{MAX_CLIENTS, SinkInput, SinkState};
use crate::frame::OutputFrame;
use crate::threads::{POLL_INTERVAL, StopToken};

/// Images and other messages that may wait for a client before the oldest is dropped.
const QUEUED_IMAGES: usize = 2;
const QUEUED_MESSAGES: usize = 256;
/// A client that takes nothing for this long is gone.
const STALL_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
enum Outgoing {
    /// Encoded by the first client to need it.
    Image(Arc<OutputFrame>, Arc<OnceLock<Result<Vec<u8>>>>),
    Message(Arc<Vec<u8>>),
}

struct Client {
    socket: TcpStream,
    queue: Mutex<VecDeque<Outgoing>>,
    filled: Condvar,
}

#[derive(Clone, Default)]
struct Clients(Arc<Mutex<Vec<Arc<Client>>>>);

impl Clients {
    /// Returns how many items of the same kind were dropped to make room.
    fn enqueue(&self, item: &Outgoing, capacity: usize) -> u64 {
        let alike = |other: &Outgoing| std::mem::discriminant(other) == std::mem::discriminant(item);
        let mut dropped = 0;
        for client in self.0.lock().iter() {
            let mut queue = client.queue.lock();
            if queue.iter().filter(|other| alike(other)).count() >= capacity {
                dropped +=
                    queue.iter().position(alike).and_then(|oldest| queue.remove(oldest)).map_or(0, |_| 1);
            }
            queue.push_back(item.clone());
            client.filled.notify_one();
        }
        dropped
    }
}

impl SinkInput for Clients {
    fn push(&mut self, output: &Arc<OutputFrame>, _: bool) -> u64 {
        self.enqueue(&Outgoing::Image(output.clone(), Arc::default()), QUEUED_IMAGES)
    }

    fn forward(&mut self, message: &Arc<Vec<u8>>) {
        self.enqueue(&Outgoing::Message(message.clone()), QUEUED_MESSAGES);
    }
}

pub(super) fn serve(address: SocketAddr, version: u8, state: &SinkState, stop: &StopToken) -> Result<()> {
    let listener = TcpListener::bind(address).context("cannot listen")?;
    listener.set_nonblocking(true)?;
    let clients = Clients::default();
    state.open(clients.clone());
    state.errors.clear();
    std::thread::scope(|scope| {
        while stop.sleep(POLL_INTERVAL) {
            // A failure to accept is that client's, or passes when descriptors are free again.
            for (socket, peer) in
                std::iter::from_fn(|| listener.accept().ok()).filter(|_| clients.0.lock().len() < MAX_CLIENTS)
            {
                let client = Arc::new(Client { socket, queue: Mutex::default(), filled: Condvar::new() });
                clients.0.lock().push(client.clone());
                let clients = &clients;
                scope.spawn(move || {
                    debug!("{}: sink {}: {peer} joined", state.stream, state.config.kind);
                    // However it ends, the client has gone, and nobody else is affected.
                    let _ = client.serve(version, state, stop);
                    clients.0.lock().retain(|other| !Arc::ptr_eq(other, &client));
                    debug!("{}: sink {}: {peer} left", state.stream, state.config.kind);
                });
            }
        }
        // This ends any write that is stalled.
        clients.0.lock().iter().for_each(|client| drop(client.socket.shutdown(Shutdown::Both)));
    });
    Ok(())
}

impl Client {
    fn serve(&self, version: u8, state: &SinkState, stop: &StopToken) -> Result<()> {
        let mut socket = &self.socket;
        socket.set_nodelay(true)?;
        socket.set_write_timeout(Some(STALL_TIMEOUT))?;
        while !stop.requested() {
            match self.next(Instant::now() + POLL_INTERVAL) {
                Some(Outgoing::Message(message)) => socket.write_all(&message)?,
                Some(Outgoing::Image(output, encoded)) => {
                    match encoded.get_or_init(|| encode(&output, version, state)) {
                        Ok(message) => socket.write_all(message)?,
                        Err(error) => drop(state.errors.report(error)),
                    }
                }
                None => {}
            }
            // Whatever the client sends is discarded, so that it never blocks on us.
            socket.set_nonblocking(true)?;
            match socket.read(&mut [0; 16_384]) {
                Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error.into()),
                _ => socket.set_nonblocking(false)?,
            }
        }
        Ok(())
    }

    fn next(&self, deadline: Instant) -> Option<Outgoing> {
        let mut queue = self.queue.lock();
        self.filled.wait_while_until(&mut queue, |queue| queue.is_empty(), deadline);
        queue.pop_front()
    }
}

fn encode(output: &OutputFrame, version: u8, state: &SinkState) -> Result<Vec<u8>> {
    use gst_video::prelude::*;
    let frame = output.pair.pick(state.config.unfiltered);
    if let Some(envelope) = &frame.envelope {
        return envelope.seal(&frame.to_clip_frame()?.pixels);
    }
    let pixels = match frame.info.format() {
        format if Envelope::holds(format) => convert::to_full_range(frame.to_clip_frame()?.pixels, format)?,
        _ => convert::to_full_range(frame.stretched()?, VideoFormat::Rgb)?,
    };
    Envelope::plain(pixels.info(), &state.stream, version, output.wall_time)?.seal(&pixels)
}
