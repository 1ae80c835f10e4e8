//! Files and network streams are decoded in a child process, so that one which crashes its decoder
//! costs only its own stream.

mod child;
mod memory;
mod protocol;

use std::collections::HashMap;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
pub use child::run as decode_for_parent;
use crossbeam_channel::{Receiver, Sender};
use despeckle_engine::frame::Rect;
use despeckle_engine::{Lanes, Range};
use gst_video::VideoInfo;
pub(super) use protocol::{Job, Timing};
use tracing::level_filters::LevelFilter;

use self::memory::{Block, BlockId};
use self::protocol::{Connection, Header, Message};
use crate::config::SECRET_VARIABLE;
use crate::frame::LiveFrame;
use crate::threads::{POLL_INTERVAL, StopToken};

/// The environment variable that sets the level of the log. A decoder gets the daemon's level by it.
pub const LOG_VARIABLE: &str = "DESPECKLE_LOG";

pub(super) enum Event {
    /// With the file's scan areas.
    Opened(Vec<Rect>),
    Frame(LiveFrame, Timing),
    Ended,
}

/// The daemon's handle to a child. Dropping it kills the child.
pub(super) struct Decoder {
    process: Child,
    connection: Connection,
    info: Option<Arc<VideoInfo>>,
    /// Those that hold frames of the present format.
    blocks: HashMap<BlockId, Arc<Block>>,
    released: (Sender<BlockId>, Receiver<BlockId>),
    /// Those that the blocks are pinned for.
    lanes: Lanes,
}

impl Decoder {
    pub fn start(job: &Job, lanes: Lanes) -> Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(POLL_INTERVAL))?;
        // This path is the running program, even after an upgrade has replaced its file.
        let process = Command::new("/proc/self/exe")
            .arg0("despeckle")
            .args(["serve", "--decoder"])
            .env_remove(SECRET_VARIABLE)
            .env(LOG_VARIABLE, LevelFilter::current().to_string())
            .stdin(OwnedFd::from(theirs))
            // Ctrl-C is for the daemon alone.
            .process_group(0)
            .spawn()
            .context("cannot start a decoder")?;
        let (blocks, released) = (HashMap::new(), crossbeam_channel::unbounded());
        let mut decoder =
            Self { process, connection: Connection::new(ours), info: None, blocks, released, lanes };
        decoder.connection.send(job).map_err(|error| decoder.crash_or(error))?;
        Ok(decoder)
    }

    /// Waits for what comes next, for as long as `check` allows. `None` if the thread is to end.
    pub fn next(&mut self, stop: &StopToken, check: impl Fn() -> Result<()>) -> Result<Option<Event>> {
        while !stop.requested() {
            let event = match self.connection.receive().map_err(|error| self.crash_or(error))? {
                None => {
                    check()?;
                    continue;
                }
                Some(Message::Failed(why)) => bail!(DecodeError(why)),
                Some(Message::Opened(areas)) => Event::Opened(
                    areas.into_iter().map(|[x, y, width, height]| Rect { x, y, width, height }).collect(),
                ),
                Some(Message::Frame(header)) => {
                    Event::Frame(self.frame(&header).map_err(|error| self.crash_or(error))?, header.timing)
                }
                Some(Message::Ended) => Event::Ended,
            };
            // If the child has gone, the next read says why.
            let _ = self.connection.send(&Vec::from_iter(self.released.1.try_iter()));
            return Ok(Some(event));
        }
        Ok(None)
    }

    fn frame(&mut self, header: &Header) -> Result<LiveFrame> {
        if let Some(caps) = &header.caps {
            self.info = Some(Arc::new(despeckle_engine::video_info(caps.parse::<gst::Caps>()?.as_ref())?));
            self.blocks.clear();
        }
        let block = match self.blocks.get(&header.block) {
            Some(block) => block.clone(),
            None => Arc::new(Block::attach(header.block)?.pinned_for(&self.lanes)),
        };
        self.blocks.insert(header.block, block.clone());
        let mut buffer = gst::Buffer::from_slice(BlockGuard { block, release: self.released.0.clone() });
        buffer.make_mut().set_flags(gst::BufferFlags::from_bits_retain(header.flags));
        Ok(LiveFrame {
            buffer,
            info: self.info.clone().context("a frame has no format")?,
            range: header.range.map(|(black, white)| Range::Between(black, white)),
            envelope: None,
        })
    }

    /// The child's crash if it has died, or else `error`.
    fn crash_or(&mut self, error: anyhow::Error) -> anyhow::Error {
        // A process lets go of its socket and its memory a moment before it can be waited for.
        for _ in 0..20 {
            match self.process.try_wait() {
                Ok(Some(status)) => return anyhow!("the decoder crashed ({status})"),
                _ => std::thread::sleep(POLL_INTERVAL),
            }
        }
        error
    }
}

impl Drop for Decoder {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = (self.process.kill(), self.process.wait());
    }
}

/// An error in the child's own words, which name the file if there is one.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct DecodeError(String);

/// A block that the child leaves alone until the last sink is done with it.
struct BlockGuard {
    block: Arc<Block>,
    release: Sender<BlockId>,
}

impl AsRef<[u8]> for BlockGuard {
    fn as_ref(&self) -> &[u8] {
        self.block.bytes()
    }
}

impl Drop for BlockGuard {
    fn drop(&mut self) {
        // Without a decoder, nobody wants it back.
        let _ = self.release.send(self.block.id);
    }
}
