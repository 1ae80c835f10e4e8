//! A stack as a clip, whose frames are its slices.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use gst::ClockTime;
use gst_video::prelude::*;
use gst_video::{VideoFormat, VideoInfo};

use super::header::{Geometry, Header};
use super::packer::SliceWriter;
use super::samples::{Scalar, Window};
use super::slices::SliceReader;
use super::{Kind, sweep};
use crate::media::reader::{DEFAULT_FPS, Facts, Source};
use crate::media::{self, ReadOptions, Shot, Staging, WriteOptions, as_f64, convert};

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

/// What a stack that is made from another keeps of it.
pub(crate) struct Origin {
    path: PathBuf,
    header: Header,
    window: Option<Window>,
}

pub(in crate::media) struct Reader {
    slices: SliceReader,
    origin: Arc<Origin>,
    info: VideoInfo,
    times: Option<Vec<ClockTime>>,
    index: usize,
}

impl Reader {
    pub fn open(path: &Path, options: ReadOptions) -> Result<Self> {
        let slices = SliceReader::open(path)?;
        let (header, mut window) = (slices.header.clone(), Window::empty(slices.header.scalar));
        if let Some(window) = &mut window {
            // A fault is reported when the frames reach it.
            let mut survey = SliceReader::open(path)?;
            std::iter::from_fn(|| survey.next().ok()?).for_each(|slice| window.widen(&slice));
        }
        let times = sweep::times(&header).filter(|times| times.len() > 1);
        let mean_rate = times.as_ref().and_then(|times| {
            let rate = (times.len() - 1) as f64 / times.last()?.seconds_f64();
            Some(gst::Fraction::new(((rate * 1000.0).round() as i32).max(1), 1000))
        });
        let [across, down, _] = header.geometry.spacing();
        let aspect = Some(across / down).filter(|aspect| (0.01..100.0).contains(aspect)).unwrap_or(1.0);
        let info = media::begin_info(frame_format(&header), header.size[0] as u32, header.size[1] as u32)?
            .fps(mean_rate.or(options.fps).unwrap_or(DEFAULT_FPS.into()))
            .par(gst::Fraction::new((aspect * 1000.0).round() as i32, 1000))
            .build()?;
        Ok(Self {
            slices,
            origin: Arc::new(Origin { path: path.to_owned(), header, window }),
            info,
            times,
            index: 0,
        })
    }
}

impl Source for Reader {
    fn next(&mut self) -> Result<Option<Shot>> {
        let Some(mut slice) = self.slices.next()? else { return Ok(None) };
        self.origin.header.scalar.toggle_sign(&mut slice);
        let levels = self.origin.window.map(|window| window.levels(&slice)).unwrap_or(slice);
        let mut shot = Shot::regular(media::from_packed(&self.info, &levels[..])?, self.index as u64);
        if let Some(times) = &self.times {
            shot.time = times[self.index];
            shot.duration = times.get(self.index + 1).map(|&next| next - shot.time).or(shot.duration);
        }
        self.index += 1;
        Ok(Some(shot))
    }

    fn facts(&self) -> Facts {
        let header = &self.origin.header;
        // Without a place in the world, it may well be a scanner's video.
        let is_placed = header.is_nifti() || header.geometry != Geometry::default();
        let seconds = header.slices() as f64 / as_f64(self.info.fps());
        let unusable = self.origin.window.map(|window| window.unusable).filter(|&count| count > 0);
        let warning = |count| {
            format!(
                "{count} voxels are NaN or infinite; they count as black or white, and a volume keeps them"
            )
        };
        Facts {
            duration: ClockTime::try_from_seconds_f64(seconds).ok(),
            origin: media::Origin::Stack(self.origin.clone()),
            volume_slices: header.size.get(2).copied().filter(|_| is_placed && !sweep::is_one(header)),
            warnings: unusable.map(warning).into_iter().chain(self.slices.warning.clone()).collect(),
            ..Facts::default()
        }
    }
}

pub(in crate::media) struct Writer {
    slices: SliceWriter,
    /// Whether the header is an input's, and so already describes every frame.
    inherited: bool,
    /// For samples wider than a frame's, the input again.
    originals: Option<(Window, SliceReader)>,
    frames: usize,
    losses: Vec<String>,
}

impl Writer {
    pub fn create(
        kind: Kind,
        output: &Path,
        staging: &mut Staging,
        first: &Shot,
        options: &WriteOptions,
    ) -> Result<Self> {
        let origin = if let media::Origin::Stack(origin) = &options.origin { Some(origin) } else { None };
        ensure!(
            origin.is_none() || options.crop.is_none(),
            "the source's geometry and poses would not hold for a part of it; write a crop as video or stills"
        );
        let (mut header, losses) =
            origin.map_or_else(|| describe(first.info()), |origin| (origin.header.clone(), None));
        header.sign(&options.comment);
        let from_dicom = matches!(options.origin, media::Origin::Dicom(_)).then(|| {
            "it holds the DICOM picture as displayed, without its geometry or value scale; --volume keeps those of slices".into()
        });
        let reopen = |origin: &Arc<Origin>| {
            origin.window.map(|window| anyhow::Ok((window, SliceReader::open(&origin.path)?)))
        };
        Ok(Self {
            slices: SliceWriter::create(kind, output, staging, header)?,
            inherited: origin.is_some(),
            originals: origin.and_then(reopen).transpose()?,
            frames: 0,
            losses: losses.into_iter().chain(from_dicom).collect(),
        })
    }

    pub fn write(&mut self, shot: Shot) -> Result<()> {
        let (width, height) = (shot.pixels.width() as usize, shot.pixels.height() as usize);
        ensure!(
            self.slices.header.size[..2] == [width, height],
            "a frame of {width}x{height} does not fit among slices of {}x{}",
            self.slices.header.size[0],
            self.slices.header.size[1]
        );
        if !self.inherited {
            sweep::add_frame(&mut self.slices.header, self.frames, shot.time);
        }
        let mut samples = Vec::new();
        media::write_packed(
            &convert::to_full_range(shot.pixels, frame_format(&self.slices.header))?,
            &mut samples,
        )?;
        self.slices.header.scalar.toggle_sign(&mut samples);
        if let Some((window, input)) = &mut self.originals {
            let mut original = input.next()?.context("the input changed while it was read")?;
            window.restore(&mut original, &samples);
            samples = original;
        }
        self.frames += 1;
        Ok(self.slices.write(&samples)?)
    }

    /// Returns what the file could not keep.
    pub fn finish(mut self) -> Result<Vec<String>> {
        if self.frames != self.slices.header.slices() {
            ensure!(self.slices.header.size.len() == 3, "part of a series of volumes cannot be written");
            self.slices.header.size[2] = self.frames;
            sweep::truncate(&mut self.slices.header, self.frames);
        }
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
    let is_lossy = info.is_yuv() || is_deep && !info.is_gray();
    (
        header,
        is_lossy.then(|| {
            format!("this format cannot hold {} exactly, so it is stored as {format}", info.format())
        }),
    )
}
