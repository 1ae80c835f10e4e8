//! A stack as a clip, whose frames are its slices.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use despeckle_system::Staging;
use gst::ClockTime;
use gst_video::prelude::*;
use gst_video::{VideoFormat, VideoInfo};

use super::geometry::Geometry;
use super::header::Header;
use super::kind::Kind;
use super::origin::{Origin, SliceRestorer};
use super::slice_writer::SliceWriter;
use super::slices::SliceReader;
use super::sweep;
use crate::frame::rate::{DEFAULT_FPS, as_f64};
use crate::frame::{ClipFrame, begin_info, convert, from_packed, write_packed};
use crate::options::{ReadOptions, WriteOptions};
use crate::samples::Scalar;
use crate::source::{ClipMetadata, Source};

/// The frame formats, and the samples that each holds as they are.
const FORMATS: [(VideoFormat, usize, Scalar); 4] = [
    (VideoFormat::Gray8, 1, Scalar::U8),
    (VideoFormat::Gray16Le, 1, Scalar::U16),
    (VideoFormat::Rgb, 3, Scalar::U8),
    (VideoFormat::Rgba, 4, Scalar::U8),
];

fn frame_format(header: &Header) -> VideoFormat {
    let shape = (header.channels, header.scalar.bytes().min(2));
    FORMATS
        .iter()
        .find(|known| (known.1, known.2.bytes()) == shape)
        .map_or(VideoFormat::Gray8, |known| known.0)
}

pub(crate) struct Reader {
    slices: SliceReader,
    pub origin: Arc<Origin>,
    info: VideoInfo,
    times: Option<Vec<ClockTime>>,
    index: usize,
    /// Whether even a lone slice is to be taken as one, and not as a picture.
    is_volume: bool,
}

impl Reader {
    pub fn open(path: &Path, options: ReadOptions) -> Result<Self> {
        let slices = SliceReader::open(path)?;
        let origin = Arc::new(Origin::of_stack(path, slices.header.clone())?);
        let header = &origin.header;
        let times = sweep::times(header).filter(|times| times.len() > 1);
        let mean_rate = times.as_ref().and_then(|times| {
            let rate = (times.len() - 1) as f64 / times.last()?.seconds_f64();
            Some(gst::Fraction::new(((rate * 1000.0).round() as i32).max(1), 1000))
        });
        let [across, down, _] = header.geometry.spacing();
        let aspect = Some(across / down).filter(|aspect| (0.01..100.0).contains(aspect)).unwrap_or(1.0);
        let info = begin_info(frame_format(header), header.size[0] as u32, header.size[1] as u32)?
            .fps(mean_rate.or(options.fps).unwrap_or(DEFAULT_FPS.into()))
            .par(gst::Fraction::new((aspect * 1000.0).round() as i32, 1000))
            .build()?;
        Ok(Self { slices, origin, info, times, index: 0, is_volume: options.as_volume })
    }
}

impl Source for Reader {
    fn next(&mut self) -> Result<Option<ClipFrame>> {
        let Some(slice) = self.slices.next_slice()? else { return Ok(None) };
        let levels = self.origin.window.levels(slice);
        let mut frame = ClipFrame::regular(from_packed(&self.info, &levels[..])?, self.index as u64);
        if let Some(times) = &self.times {
            frame.time = times[self.index];
            frame.duration = times.get(self.index + 1).map(|&next| next - frame.time).or(frame.duration);
        }
        self.index += 1;
        Ok(Some(frame))
    }

    fn metadata(&self) -> ClipMetadata {
        let header = &self.origin.header;
        // Without a place in the world, it may well be a scanner's video.
        let is_placed = header.is_nifti() || header.geometry != Geometry::default();
        let seconds = header.slices() as f64 / as_f64(self.info.fps());
        ClipMetadata {
            duration: ClockTime::try_from_seconds_f64(seconds).ok(),
            is_lossless: true,
            volume_slices: header
                .size
                .get(2)
                .copied()
                .filter(|&slices| is_placed && !sweep::is_video(header) && (slices > 1 || self.is_volume)),
            warnings: self.origin.window.warning().into_iter().chain(self.slices.warning.clone()).collect(),
            ..ClipMetadata::default()
        }
    }
}

pub(crate) struct Writer {
    slices: SliceWriter,
    kind: Kind,
    origin: Option<Arc<Origin>>,
    originals: Option<SliceRestorer>,
    /// Whether the header still lacks the frames' times.
    adds_times: bool,
    /// Of the first frame, which decided how all are stored.
    format: VideoFormat,
    frames: usize,
    /// What the file cannot keep, in words for the user.
    pub losses: Vec<String>,
}

impl Writer {
    pub fn create(
        kind: Kind,
        output: &Path,
        staging: &mut Staging,
        first: &ClipFrame,
        origin: Option<&Arc<Origin>>,
        options: &WriteOptions,
    ) -> Result<Self> {
        let origin = origin.filter(|origin| !origin.is_tiff() || origin.fits(first, options));
        let (mut header, loss) = describe(first.info());
        let (losses, mut adds_times) = (Vec::from_iter(loss), true);
        match origin {
            Some(origin) if origin.is_tiff() => header.scalar = origin.header.scalar,
            Some(origin) => {
                ensure!(
                    options.crop.is_none(),
                    "the source's geometry and poses would not hold for a part of it; write a crop as video or stills"
                );
                header = origin.header.clone();
                // MetaImage has no list of times, but the fields of a sweep.
                adds_times = matches!(kind, Kind::Mha | Kind::Mhd)
                    && sweep::is_flat_sequence(&header)
                    && !sweep::is_one(&header);
                if adds_times {
                    sweep::forget_sequence(&mut header);
                }
                if options.skipped() > 0 {
                    sweep::skip(&mut header, options.skipped());
                }
            }
            None => {}
        }
        header.sign(&options.comment);
        Ok(Self {
            slices: SliceWriter::create(kind, output, staging, header)?,
            kind,
            origin: origin.cloned(),
            originals: origin.map(|origin| origin.originals(options)).transpose()?,
            adds_times,
            format: first.info().format(),
            frames: 0,
            losses,
        })
    }

    pub fn write(&mut self, frame: ClipFrame) -> Result<()> {
        let (width, height) = (frame.pixels.width() as usize, frame.pixels.height() as usize);
        ensure!(
            self.slices.header.size[..2] == [width, height],
            "a frame of {width}x{height} does not fit among slices of {}x{}",
            self.slices.header.size[0],
            self.slices.header.size[1]
        );
        let (format, stored) = (frame.info().format(), frame_format(&self.slices.header));
        let only_gains = format == VideoFormat::Gray8 && stored != VideoFormat::Gray16Le
            || (format, stored) == (VideoFormat::Rgb, VideoFormat::Rgba);
        ensure!(
            format == self.format || only_gains,
            "frame {} changes from {} to {format}, which only numbered stills can follow",
            self.frames,
            self.format
        );
        if self.adds_times {
            sweep::add_frame(&mut self.slices.header, self.frames, frame.time);
        }
        let mut samples = Vec::new();
        write_packed(&convert::to_full_range(frame.pixels, stored)?, &mut samples)?;
        if let Some(originals) = &mut self.originals {
            samples = originals.restore(samples)?;
        }
        self.frames += 1;
        Ok(self.slices.write(&samples)?)
    }

    /// What NIfTI has no place for. It has one step for the times of a fourth axis.
    fn lost_in_nifti(&self) -> Option<&'static str> {
        let header = &self.slices.header;
        let keeps_list = header.size.len() == 4 && sweep::period(header).is_some_and(|(_, is_even)| is_even);
        let loses_times = sweep::is_one(header) || sweep::listed_seconds(header).is_some() && !keeps_list;
        match self.origin.as_ref().is_some_and(|origin| origin.has_transforms()) {
            true => Some("NIfTI holds no frame's time or tracking transforms; .mha and .nrrd do"),
            false => {
                (loses_times && self.frames > 1).then_some("NIfTI holds no frame's time; .mha and .nrrd do")
            }
        }
    }

    /// Returns what the file could not keep.
    pub fn finish(mut self) -> Result<Vec<String>> {
        if self.frames != self.slices.header.slices() {
            let ([_, _, frames] | [_, _, 1, frames]) = &mut self.slices.header.size[..] else {
                bail!("part of a series of volumes cannot be written");
            };
            *frames = self.frames;
            sweep::truncate(&mut self.slices.header, self.frames);
        }
        self.losses.extend(self.lost_in_nifti().filter(|_| self.kind.is_nifti()).map(str::to_owned));
        self.losses.extend(self.slices.finish()?);
        Ok(self.losses)
    }
}

/// The header for a clip's frames, and what it cannot keep of them.
fn describe(info: &VideoInfo) -> (Header, Option<String>) {
    let is_deep = info.format_info().depth()[0] > 8;
    let (format, channels, scalar) =
        FORMATS[if info.is_gray() { usize::from(is_deep) } else { 2 + usize::from(info.has_alpha()) }];
    let mut geometry = Geometry::default();
    geometry.steps[0][0] = as_f64(info.par());
    let header = Header {
        channels,
        ..Header::new(vec![info.width() as usize, info.height() as usize, 1], scalar, geometry)
    };
    let loss = match () {
        () if is_deep && !info.is_gray() => Some(format!(
            "this format holds colour at a depth of 8 bits, and the frames have {}",
            info.format_info().depth()[0]
        )),
        () => info.is_yuv().then(|| {
            format!("this format cannot hold {} exactly, so it is stored as {format}", info.format())
        }),
    };
    (header, loss)
}
