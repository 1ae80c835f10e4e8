//! Sources that play frames in a loop, at their own pace: a file, and the simulated scanner.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use despeckle_engine::Lanes;
use despeckle_engine::device::cpu::Cpu;
use despeckle_engine::device::{Device, simd};
use despeckle_engine::frame::Size;
use despeckle_lab::phantom::octree::{Grid, Layer, OctreeBuilder, Voxel};
use despeckle_lab::phantom::{Anatomy, AnatomyParams, Scanner, Track};
use despeckle_media as media;
use despeckle_media::as_f64;
use gst_video::VideoFormat;

use super::decoder::{DecodeError, Decoder, Event, Job, Timing};
use super::mailbox::Mailbox;
use crate::frame::LiveFrame;
use crate::threads::StopToken;

/// A longer gap between a file's frames is a jump of its clock, and is not waited for.
const MAX_GAP: Duration = Duration::from_secs(10);
/// In place of a jump, until the file has shown a gap of its own.
const DEFAULT_GAP: Duration = Duration::from_millis(40);
/// A decoder that says nothing for this long has hung. A 16-bit clip is read whole before it starts.
const DECODER_TIMEOUT: Duration = Duration::from_secs(120);

/// Delivers frames at their times.
struct Player<'a> {
    mailbox: &'a Mailbox,
    stop: &'a StopToken,
    due: Instant,
}

impl Player<'_> {
    /// Delivers `frame` when `gap` has passed since the last was due. Returns whether to go on.
    fn play(&mut self, frame: LiveFrame, gap: Duration) -> Result<bool> {
        // Time that was lost stays lost, since catching up would send a burst.
        self.due = Instant::now()
            .checked_sub(gap / 2)
            .map_or(self.due + gap, |earliest| earliest.max(self.due + gap));
        self.mailbox.expect_frame_at(self.due);
        let keep_running = self.stop.sleep_until(self.due);
        self.mailbox.put(frame)?;
        Ok(keep_running)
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

/// Every error names the file.
pub(super) fn file(path: &Path, mailbox: &Mailbox, lanes: Lanes, stop: &StopToken) -> Result<()> {
    play_file(path, mailbox, lanes, stop).map_err(|error| {
        if error.is::<DecodeError>() { error } else { error.context(path.display().to_string()) }
    })
}

fn play_file(path: &Path, mailbox: &Mailbox, lanes: Lanes, stop: &StopToken) -> Result<()> {
    let mut decoder = Decoder::start(&Job::File(path.into()), lanes)?;
    let (mut player, mut gaps) = (Player { mailbox, stop, due: Instant::now() }, FrameIntervals::default());
    let (mut frames, mut only) = (0, None);
    loop {
        let asked = Instant::now();
        let in_time = || {
            ensure!(
                asked.elapsed() < DECODER_TIMEOUT,
                "the decoder gave nothing for {} seconds",
                DECODER_TIMEOUT.as_secs()
            );
            Ok(())
        };
        match decoder.next(stop, in_time)? {
            None => return Ok(()),
            Some(Event::Opened(areas)) => (*mailbox.scan_areas.lock(), frames) = (areas, 0),
            Some(Event::Frame(frame, timing)) => {
                frames += 1;
                only = (frames == 1).then(|| frame.clone());
                player.play(frame, gaps.before(timing))?;
            }
            Some(Event::Ended) => {
                if let Some(still) = only.take() {
                    drop(decoder);
                    return player.repeat(&[still], gaps.before(Timing::default()));
                }
            }
        }
    }
}

/// Turns a file's timestamps into the gaps to wait.
#[derive(Default)]
struct FrameIntervals {
    last: Option<Timing>,
    last_gap: Option<Duration>,
}

impl FrameIntervals {
    /// Where the clock jumps, stands still or starts again, a frame lasts as long as it says, or else as
    /// long as the one before it.
    fn before(&mut self, frame: Timing) -> Duration {
        let Some(last) = self.last.replace(frame) else { return Duration::ZERO };
        let mut guesses =
            [frame.time.checked_sub(last.time), last.duration, self.last_gap].into_iter().flatten();
        *self.last_gap.insert(guesses.find(|gap| !gap.is_zero() && *gap <= MAX_GAP).unwrap_or(DEFAULT_GAP))
    }
}

/// The frames from one end of the simulated probe's stroke to the other.
const STROKE: usize = Scanner::BEAT / 2 + 1;

/// A probe on the breast phantom. Coarse voxels, and only the few layers under the probe, let it
/// start at once. They are built on threads of their own, since other streams may be using the lanes.
fn scanner(size: Size, seed: u64) -> Result<Scanner> {
    let cpu = Device::Cpu(Cpu::new(Cpu::cores(), simd::chosen()?)?);
    let anatomy = Anatomy::new(AnatomyParams::for_scanning(seed));
    let mut builder = OctreeBuilder::new(&cpu)?;
    let grid = Grid::around(&anatomy, Voxel::COARSE);
    let track = Track::over_octree(&grid, &(0..grid.size[2]), STROKE as u64, |index| {
        let mut words = Vec::new();
        builder.build(&anatomy, &grid, index, &mut words)?;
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
    mailbox: &Mailbox,
    stop: &StopToken,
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
            range: None,
            envelope: None,
        });
    }
    let back = frames.iter().skip(1).rev().skip(1).cloned();
    frames.extend(Vec::from_iter(back));
    Player { mailbox, stop, due: Instant::now() }.repeat(&frames, Duration::from_secs_f64(1.0 / as_f64(fps)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_are_kept_and_jumps_are_not() {
        let mut gaps = FrameIntervals::default();
        for (time, duration, gap) in [
            (5_000, Some(20), 0),
            (5_020, None, 20),
            (8_020, Some(30), 3_000),
            (8_050, Some(3_600_000), 30),
            (3_608_050, Some(25), 30),
            (3_608_050, Some(50), 25),
            (5_000, None, 50),
        ] {
            let timing =
                Timing { time: Duration::from_millis(time), duration: duration.map(Duration::from_millis) };
            assert_eq!(gaps.before(timing), Duration::from_millis(gap), "{time}");
        }
    }
}
