//! Sources that play frames in a loop, at their own pace: a file, and the simulated scanner.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use gst_video::VideoFormat;

use crate::Lanes;
use crate::daemon::crew::Stop;
use crate::daemon::frame::LiveFrame;
use crate::daemon::stream::Feed;
use crate::media::units::Size;
use crate::media::{self, Input, ReadOptions, Reader, Shot, as_f64};
use crate::phantom::octree::{Grid, Layer, Voxel, Workshop};
use crate::phantom::{Anatomy, Recipe, Scanner, Track};

/// Offers frames at their times.
struct Player<'a> {
    feed: &'a Feed,
    stop: &'a Stop,
    due: Instant,
}

impl Player<'_> {
    /// Offers `frame` when `gap` has passed since the last was due. Returns whether to go on.
    fn play(&mut self, frame: LiveFrame, gap: Duration) -> Result<bool> {
        // Time that was lost stays lost, since catching up would send a burst.
        self.due = Instant::now()
            .checked_sub(gap / 2)
            .map_or(self.due + gap, |earliest| earliest.max(self.due + gap));
        let going_on = self.stop.sleep_until(self.due);
        self.feed.offer(frame)?;
        Ok(going_on)
    }

    fn repeat(&mut self, frames: &[LiveFrame], gap: Duration) -> Result<()> {
        for frame in frames.iter().cycle() {
            if !self.play(frame.clone(), gap)? {
                break;
            }
        }
        Ok(())
    }
}

pub(super) fn file(path: &Path, feed: &Feed, stop: &Stop) -> Result<()> {
    let (mut player, mut last_duration) = (Player { feed, stop, due: Instant::now() }, Duration::ZERO);
    loop {
        let mut reader = Reader::open(&Input::find(path)?, ReadOptions::default())?;
        feed.scan_areas.lock().clone_from(&reader.facts.scan_areas);
        let (mut last_time, mut frames, mut only) = (None, 0, None);
        while let Some(Shot { pixels, time, duration, .. }) = reader.next()? {
            let frame = LiveFrame::from(reader.facts.orientation.apply(pixels)?);
            let gap = last_time.replace(time).map_or(last_duration, |last| time.saturating_sub(last).into());
            last_duration = duration.unwrap_or(gst::ClockTime::SECOND).into();
            frames += 1;
            only = (frames == 1).then(|| frame.clone());
            if !player.play(frame, gap)? {
                return Ok(());
            }
        }
        if let Some(still) = only {
            return player.repeat(&[still], last_duration);
        }
    }
}

/// The frames from one end of the simulated probe's stroke to the other.
const STROKE: usize = Scanner::BEAT / 2 + 1;

/// A probe on the breast phantom. Coarse voxels, and only the few layers under the probe, let it
/// start at once. They are built on threads of their own, since other streams may be using the lanes.
fn scanner(size: Size, seed: u64) -> Result<Scanner> {
    let (cpu, anatomy) = (Lanes::open(&"cpu".parse()?)?, Anatomy::new(Recipe::for_scanning(seed)));
    let mut workshop = Workshop::new(cpu.first())?;
    let grid = Grid::around(&anatomy, Voxel::COARSE);
    let track = Track::over_octree(&grid, &(0..grid.size[2]), STROKE as u64, |index| {
        let mut words = Vec::new();
        workshop.build(&anatomy, &grid, index, &mut words)?;
        Layer::new(grid, index, words)
    })?;
    Ok(Scanner::sweeping(track, size.width, size.height, seed))
}

/// A stroke of the simulated probe, rendered once into the lanes' own memory, and played to and fro.
pub(super) fn simulation(
    size: Size,
    fps: gst::Fraction,
    seed: u64,
    lanes: &Lanes,
    feed: &Feed,
    stop: &Stop,
) -> Result<()> {
    let info = Arc::new(
        media::begin_info(VideoFormat::Gray8, size.width as u32, size.height as u32)?.fps(fps).build()?,
    );
    let (mut scanner, mut frames) = (scanner(size, seed)?, Vec::new());
    while frames.len() < STROKE && !stop.requested() {
        if !frames.is_empty() {
            scanner.advance();
        }
        let mut memory = lanes.allocate(info.size())?;
        for (to, from) in
            memory.as_mut().chunks_mut(info.stride()[0] as usize).zip(scanner.speckled().chunks(size.width))
        {
            to[..size.width].copy_from_slice(from);
        }
        frames.push(LiveFrame {
            buffer: gst::Buffer::from_slice(memory),
            info: info.clone(),
            envelope: None,
        });
    }
    let back = frames.iter().skip(1).rev().skip(1).cloned();
    frames.extend(Vec::from_iter(back));
    Player { feed, stop, due: Instant::now() }.repeat(&frames, Duration::from_secs_f64(1.0 / as_f64(fps)))
}
