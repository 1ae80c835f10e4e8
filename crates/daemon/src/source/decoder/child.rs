//! The child's side: `despeckle serve --decoder`, with the socket as its standard input.

use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use despeckle_engine::Range;
use despeckle_media::{ClipFrame, Input, ReadOptions, Reader};
use gst_video::VideoInfo;
use gst_video::prelude::*;
use parking_lot::Mutex;
use tracing::debug;

use super::memory::{Block, BlockId};
use super::protocol::{Connection, Header, Job, Message, Timing};
use crate::frame::{LiveFrame, video_flags};
use crate::secrets::register_secrets;
use crate::source::pipeline;

/// Decodes until the source fails or the daemon hangs up.
pub fn run() -> Result<()> {
    // SAFETY: nothing in this process owns a descriptor beyond the standard three yet, and the
    // other calls only set its options.
    unsafe {
        // Some libraries let their sockets be inherited, which would keep the daemon's ports in use.
        libc::syscall(libc::SYS_close_range, 3, libc::c_uint::MAX, 0);
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        // Each new attempt would leave another core file, with pictures in it.
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
    }
    let mut connection = Connection::new(std::io::stdin().as_fd().try_clone_to_owned()?.into());
    let job = connection.receive()?.context("there is no job")?;
    let sender = Arc::new(Mutex::new(FrameSender {
        connection,
        unanswered: false,
        info: None,
        free: Vec::new(),
        in_use: Vec::new(),
    }));
    let outcome = gst::init().context("cannot start GStreamer").and_then(|()| match job {
        Job::File(path) => {
            debug!("process {} decodes {}", std::process::id(), path.display());
            file(Path::new(&path), &mut sender.lock())
        }
        Job::Network(uri) => {
            register_secrets(&uri);
            debug!("process {} decodes {uri}", std::process::id());
            let sender = sender.clone();
            let deliver = move |frame| sender.lock().send_frame(&frame, Timing::default());
            pipeline::run(&pipeline::network(&uri)?, deliver, || Ok(true))
        }
    });
    // If the daemon has gone, there is nobody to tell.
    let _ = outcome.or_else(|error| sender.lock().send(&Message::Failed(format!("{error:#}"))));
    Ok(())
}

fn file(path: &Path, sender: &mut FrameSender) -> Result<()> {
    let mut input = Input::find(path)?;
    loop {
        let mut reader = Reader::open(&input, ReadOptions::default())?;
        let areas = reader.metadata.scan_areas.iter().map(|area| [area.x, area.y, area.width, area.height]);
        sender.send(&Message::Opened(areas.collect()))?;
        while let Some(ClipFrame { pixels, time, duration, range, .. }) = reader.next_frame()? {
            let pixels = reader.metadata.orientation.apply(pixels)?;
            // The daemon is told only the caps, so the layout must be the one that they imply.
            let info = despeckle_engine::video_info(pixels.info().to_caps()?.as_ref())?;
            let frame = LiveFrame::new(pixels.into_buffer(), info.into())?;
            // The reader's range is of luma, which is not all that colour needs.
            let range = range.filter(|_| frame.info.is_gray());
            let timing = Timing { time: time.into(), duration: duration.map(Into::into) };
            sender.send_frame(&LiveFrame { range, ..frame }, timing)?;
        }
        sender.send(&Message::Ended)?;
        input.refresh()?;
    }
}

/// Keeps one message ahead of the daemon.
struct FrameSender {
    connection: Connection,
    unanswered: bool,
    info: Option<Arc<VideoInfo>>,
    free: Vec<Block>,
    in_use: Vec<Block>,
}

impl FrameSender {
    fn await_answer(&mut self) -> Result<()> {
        if std::mem::take(&mut self.unanswered) {
            let released: Vec<BlockId> = self.connection.receive()?.unwrap_or_default();
            self.free.extend(self.in_use.extract_if(.., |block| released.contains(&block.id)));
        }
        Ok(())
    }

    fn send(&mut self, message: &Message) -> Result<()> {
        self.await_answer()?;
        self.unanswered = true;
        self.connection.send(message)
    }

    fn send_frame(&mut self, frame: &LiveFrame, timing: Timing) -> Result<()> {
        self.await_answer()?;
        frame.map()?;
        let len = frame.info.size();
        self.free.retain(|block| block.bytes().len() == len);
        let mut block = self.free.pop().map_or_else(|| Block::create(len), Ok)?;
        block.bytes_mut().copy_from_slice(&frame.buffer.map_readable()?[..len]);
        let changed = self.info.replace(frame.info.clone()).is_none_or(|last| last != frame.info);
        let header = Header {
            block: block.id,
            caps: changed.then(|| frame.info.to_caps()).transpose()?.map(|caps| caps.to_string()),
            flags: video_flags(&frame.buffer).bits(),
            range: if let Some(Range::Between(black, white)) = frame.range {
                Some((black, white))
            } else {
                None
            },
            timing,
        };
        self.in_use.push(block);
        self.send(&Message::Frame(header))
    }
}
