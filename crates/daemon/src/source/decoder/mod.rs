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
use despeckle_engine::Range;
use despeckle_engine::frame::Rect;
use gst_video::VideoInfo;
pub(super) use protocol::{Job, Timing};
use tracing::level_filters::LevelFilter;

use self::memory::{Block, BlockId};
use self::protocol::{Header, Link, Note};
use crate::config::SECRET_VARIABLE;
use crate::crew::{POLL, Stop};
use crate::frame::LiveFrame;

/// The environment variable that sets the level of the log. A decoder gets the daemon's level by it.
pub const LOG_VARIABLE: &str = "DESPECKLE_LOG";

pub(super) enum Event {
    /// With the file's scan areas.
    Opened(Vec<Rect>),
    Frame(LiveFrame, Timing),
    Ended,
}

/// The daemon's hold on a child, which ends with it.
pub(super) struct Decoder {
    process: Child,
    link: Link,
    info: Option<Arc<VideoInfo>>,
    /// Those that hold frames of the present format.
    blocks: HashMap<BlockId, Arc<Block>>,
    released: (Sender<BlockId>, Receiver<BlockId>),
}

impl Decoder {
    pub fn start(job: &Job) -> Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(POLL))?;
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
        let mut decoder = Self { process, link: Link::new(ours), info: None, blocks, released };
        decoder.link.send(job).map_err(|error| decoder.blame(error))?;
        Ok(decoder)
    }

    /// Waits for what comes next, for as long as `check` allows. `None` if the thread is to end.
    pub fn next(&mut self, stop: &Stop, check: impl Fn() -> Result<()>) -> Result<Option<Event>> {
        while !stop.requested() {
            let event = match self.link.receive().map_err(|error| self.blame(error))? {
                None => {
                    check()?;
                    continue;
                }
                Some(Note::Failed(why)) => bail!(Refusal(why)),
                Some(Note::Opened(areas)) => Event::Opened(
                    areas.into_iter().map(|[x, y, width, height]| Rect { x, y, width, height }).collect(),
                ),
                Some(Note::Frame(header)) => {
                    Event::Frame(self.frame(&header).map_err(|error| self.blame(error))?, header.timing)
                }
                Some(Note::Ended) => Event::Ended,
            };
            // If the child has gone, the next read says why.
            let _ = self.link.send(&Vec::from_iter(self.released.1.try_iter()));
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
            None => Arc::new(Block::attach(header.block)?),
        };
        self.blocks.insert(header.block, block.clone());
        let mut buffer = gst::Buffer::from_slice(Lease { block, home: self.released.0.clone() });
        buffer.make_mut().set_flags(gst::BufferFlags::from_bits_retain(header.flags));
        Ok(LiveFrame {
            buffer,
            info: self.info.clone().context("a frame has no format")?,
            range: header.range.map(|(black, white)| Range::Between(black, white)),
            envelope: None,
        })
    }

    /// `error`, unless the child's death is behind it.
    fn blame(&mut self, error: anyhow::Error) -> anyhow::Error {
        // A process lets go of its socket and its memory a moment before it can be waited for.
        for _ in 0..20 {
            match self.process.try_wait() {
                Ok(Some(status)) => return anyhow!("the decoder crashed ({status})"),
                _ => std::thread::sleep(POLL),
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
pub(super) struct Refusal(String);

/// A block that the child leaves alone until the last sink is done with it.
struct Lease {
    block: Arc<Block>,
    home: Sender<BlockId>,
}

impl AsRef<[u8]> for Lease {
    fn as_ref(&self) -> &[u8] {
        self.block.bytes()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // Without a decoder, nobody wants it back.
        let _ = self.home.send(self.block.id);
    }
}
