//! `despeckle grow`.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use despeckle_engine::Error;
use despeckle_engine::device::Device;
use despeckle_lab::vector::determinant;
use despeckle_lab::volume::grow::{Grower, Mask};
use despeckle_media::stack::Scalar;
use despeckle_media::{
    ClipFrame, Content, Destination, Input, VolumeFile, WriteOptions, Writer, stack, still,
};
use despeckle_system::pattern::has_extension;
use despeckle_system::{OverwriteGuard, interrupt};
use image::DynamicImage;
use itertools::Itertools;
use serde_json::json;

use super::options::{DeviceOption, with_fallback};
use super::picture::only_picture;
use super::stopwatch::Stopwatch;
use super::voxels::{Voxels, as_stored, number, show};
use super::{print, progress, warn, wrote};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A volume (NIfTI, MetaImage, NRRD, or a folder of DICOM slices), or a grey picture
    #[arg(value_name = "VOLUME")]
    input: PathBuf,
    /// A voxel to grow from, counted from 0; X,Y in a picture. It may repeat
    #[arg(long = "seed", required = true, value_name = "X,Y,Z", value_parser = seed, allow_hyphen_values = true)]
    seeds: Vec<Seed>,
    /// The stored values to grow through, both ends included; either may be left out
    #[arg(long, value_name = "LOW..HIGH", value_parser = range, allow_hyphen_values = true)]
    range: RangeInclusive<f64>,
    /// The mask: a volume of 0 and 1, or a picture of 0 and 255
    #[arg(short, long, value_name = "MASK")]
    output: PathBuf,
    #[command(flatten)]
    device: DeviceOption,
    /// Replace the mask if it exists
    #[arg(long)]
    overwrite: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Two or three indices, as they were typed.
#[derive(Clone)]
struct Seed(Vec<i64>);

fn seed(text: &str) -> Result<Seed, String> {
    let indices = text.split(',').map(|index| index.trim().parse().ok()).collect::<Option<Vec<_>>>();
    let seed = indices.filter(|indices| matches!(indices.len(), 2 | 3)).map(Seed);
    seed.ok_or_else(|| "expected X,Y,Z or X,Y, in whole numbers".into())
}

fn range(text: &str) -> Result<RangeInclusive<f64>, String> {
    let (low, high) = text.split_once("..").ok_or("expected LOW..HIGH, as in 180..255")?;
    let end = |text: &str, open| if text.is_empty() { Ok(open) } else { number(text) };
    let range = end(low, f64::NEG_INFINITY)?..=end(high, f64::INFINITY)?;
    if range.is_empty() { Err("LOW is above HIGH".into()) } else { Ok(range) }
}

/// The voxels in range so far, and the seeds among them.
struct RegionSearch<'a> {
    args: &'a Args,
    scalar: Scalar,
    range: RangeInclusive<f64>,
    seeds: Vec<[usize; 3]>,
    size: [usize; 3],
    open: Mask,
    slices: usize,
    work: Stopwatch,
    grower: Grower,
}

impl<'a> RegionSearch<'a> {
    fn new(args: &'a Args, size: [usize; 3], scalar: Scalar, grower: Grower) -> Result<Self> {
        let (name, axes) = (args.input.display(), if size[2] == 1 { 2 } else { 3 });
        let place = |Seed(indices): &Seed| {
            let seed = indices.iter().join(",");
            ensure!(
                indices.len() >= axes,
                Error::Setting(format!("{name}: the seed {seed} needs a Z, in a volume"))
            );
            let voxel =
                [0, 1, 2].map(|axis| indices.get(axis).map_or(0, |&at| at.try_into().unwrap_or(usize::MAX)));
            ensure!(
                (0..3).all(|axis| voxel[axis] < size[axis]),
                "{name}: the seed {seed} is outside the {}, whose indices run from 0 to {}",
                if axes == 2 { "picture" } else { "volume" },
                size[..axes].iter().map(|side| side - 1).join(",")
            );
            Ok(voxel)
        };
        Ok(Self {
            args,
            scalar,
            range: as_stored(*args.range.start(), scalar)..=as_stored(*args.range.end(), scalar),
            seeds: args.seeds.iter().map(place).try_collect()?,
            size,
            open: Mask::new(size[0], size[1]),
            slices: 0,
            work: Stopwatch::default(),
            grower,
        })
    }

    /// Takes the next slice's samples, little-endian.
    fn push(&mut self, bytes: &[u8]) -> Result<()> {
        let (name, range, len) = (self.args.input.display(), &self.args.range, self.scalar.bytes());
        for ([x, y, _], typed) in
            self.seeds.iter().zip(&self.args.seeds).filter(|seed| seed.0[2] == self.slices)
        {
            let value = self.scalar.values(&bytes[(y * self.size[0] + x) * len..][..len])[0];
            ensure!(
                self.range.contains(&value),
                "{name}: the seed {} holds {}, which is outside the range {}..{}",
                typed.0.iter().join(","),
                show(value, self.scalar),
                range.start(),
                range.end()
            );
        }
        self.work.time(|| select(&mut self.open, bytes, self.scalar, &self.range));
        self.slices += 1;
        Ok(())
    }

    fn grow(mut self) -> Result<GrownRegion> {
        let in_range = self.open.count();
        let mask = self.work.time(|| self.grower.grow(self.open, &self.seeds))?;
        interrupt::check()?;
        Ok(GrownRegion { mask, in_range, work: self.work, nans: 0, voxel_mm3: None })
    }
}

/// Adds a slice to `open`. The usual types are compared as they are, which is several times quicker.
fn select(open: &mut Mask, bytes: &[u8], scalar: Scalar, range: &RangeInclusive<f64>) {
    // An end beyond the type's limits saturates. If both are, then every seed is refused anyway.
    macro_rules! between {
        ($type:ty, $low:expr, $high:expr) => {{
            let (low, high) = ($low as $type, $high as $type);
            open.push(bytes.as_chunks().0, |sample| (low..=high).contains(&<$type>::from_le_bytes(sample)));
        }};
    }
    let (low, high) = (*range.start(), *range.end());
    match scalar {
        Scalar::U8 => between!(u8, low.ceil(), high.floor()),
        Scalar::I16 => between!(i16, low.ceil(), high.floor()),
        Scalar::U16 => between!(u16, low.ceil(), high.floor()),
        Scalar::F32 => between!(f32, low, high),
        _ => open.push(&scalar.values(bytes), |value| range.contains(&value)),
    }
}

struct GrownRegion {
    mask: Mask,
    in_range: u64,
    work: Stopwatch,
    nans: u64,
    /// `None` in a picture or a sweep.
    voxel_mm3: Option<f64>,
}

pub(super) fn run(args: &Args) -> Result<()> {
    with_fallback(&args.device.open()?, |lanes| run_on(args, lanes.first()))
}

fn run_on(args: &Args, device: &Device) -> Result<()> {
    let input = &args.input;
    let is_volume =
        input.is_dir() || Content::of(input).with_context(|| input.display().to_string())? == Content::Stack;
    let grow = if is_volume { in_volume } else { in_picture };
    let GrownRegion { mask, in_range, work, nans, voxel_mm3 } = grow(args, Grower::new(device)?)?;
    wrote(&args.output);

    let count = mask.count();
    let volume = voxel_mm3.map(|each| each * count as f64);
    match volume {
        _ if args.json => print(json!({
            "version": 1,
            "voxels": count,
            "in_range": in_range,
            "nan_voxels": nans,
            "volume_mm3": volume,
            "device": device.describe(),
            "seconds": work.0.as_secs_f64(),
        })),
        Some(volume) => {
            print(format_args!("{count} of the {in_range} voxels in range: {:.3} ml", volume / 1e3))
        }
        None => print(format_args!("{count} of the {in_range} pixels in range")),
    }
}

fn signature(args: &Args) -> String {
    let seeds = args.seeds.iter().map(|seed| seed.0.iter().join(",")).join(" ");
    let (version, range) = (env!("CARGO_PKG_VERSION"), &args.range);
    format!("despeckle {version} grow {}..{} from {seeds}", range.start(), range.end())
}

fn in_volume(args: &Args, grower: Grower) -> Result<GrownRegion> {
    let mut voxels = Voxels::open(&args.input)?;
    let mut search = RegionSearch::new(args, voxels.size, voxels.header().scalar, grower)?;
    let mut header = voxels.header().labels();
    header.sign(&signature(args));
    let is_measured = header.size.len() > 2 && voxels.header().why_unmeasured().is_none();
    let voxel_mm3 = is_measured.then(|| determinant(header.geometry.steps).abs());
    let guard = OverwriteGuard::new(args.overwrite, stack::sources(&args.input));
    let mut file = VolumeFile::create(&args.output, &guard, header)?;

    let bar = progress::bar(&args.input, Some(2 * voxels.size[2] as u64)).with_message("reading");
    while let Some(bytes) = voxels.next()? {
        search.push(&bytes)?;
        bar.inc(1);
    }
    bar.set_message("growing");
    let grown = search.grow()?;
    bar.set_message("writing");
    bar.wrap_iter(grown.mask.slices(1)).try_for_each(|slice| file.write(&slice))?;
    file.finish()?;
    drop(bar);
    voxels.warn("range");
    Ok(GrownRegion { nans: voxels.nans, voxel_mm3, ..grown })
}

fn in_picture(args: &Args, grower: Grower) -> Result<GrownRegion> {
    super::start_gstreamer()?;
    let ([width, height], scalar, samples) =
        stored_slice(&args.input).map_or_else(|| grey_picture(&args.input), Ok)?;
    let mut search = RegionSearch::new(args, [width, height, 1], scalar, grower)?;
    // The other formats would blur a mask, or pass it off as a scan.
    ensure!(
        has_extension(&args.output, &["png", "tif", "tiff"]),
        Error::Setting(format!("{}: a picture's mask is .png or .tif", args.output.display()))
    );
    let destination = Destination::new(&args.output, &OverwriteGuard::new(args.overwrite, [&args.input]))?;
    search.push(&samples)?;
    let grown = search.grow()?;

    let options = WriteOptions { comment: signature(args), ..WriteOptions::default() };
    let mut writer = Writer::create(destination, options)?;
    for slice in grown.mask.slices(u8::MAX) {
        writer.write(ClipFrame::grey(&slice, width, 1.into(), 0)?)?;
    }
    warn(&args.output, writer.finish()?);
    Ok(grown)
}

/// A size, a type, and little-endian samples.
type Samples = ([usize; 2], Scalar, Vec<u8>);

/// Grey DICOM, and TIFF of floats or signed samples, are displayed with other values than they store.
fn stored_slice(path: &Path) -> Option<Samples> {
    if Content::of(path).ok()? == Content::Still {
        return still::stored_picture(path)
            .filter(|_| still::holds_several(path).is_ok_and(|several| !several));
    }
    let mut voxels = Voxels::open(path).ok()?;
    Some(([voxels.size[0], voxels.size[1]], voxels.header().scalar, voxels.next().ok()??))
}

/// One picture, as it is displayed.
fn grey_picture(path: &Path) -> Result<Samples> {
    let frame = only_picture(&Input::find(path)?, "it is a clip, and one picture or a volume is needed")?;
    let (name, picture) = (path.display(), still::to_image(frame.pixels)?);
    let values = grey_values(&picture)
        .with_context(|| format!("{name}: it is in colour, and one value for each pixel is needed"))?;
    Ok(([picture.width() as usize, picture.height() as usize], Scalar::U16, values.into_flattened()))
}

/// Grey pictures are often stored as RGB. `None` if this one does show colour.
fn grey_values(picture: &DynamicImage) -> Option<Vec<[u8; 2]>> {
    let (colour, bytes) = (picture.color(), picture.as_bytes());
    let len = usize::from(colour.bytes_per_pixel() / colour.channel_count());
    let value =
        |sample: &[u8]| if len == 1 { sample[0].into() } else { bytemuck::pod_read_unaligned(sample) };
    let grey =
        |pixel: &[u8]| pixel.chunks(len).take(3).map(value).all_equal_value().ok().map(u16::to_le_bytes);
    bytes.chunks(colour.bytes_per_pixel().into()).map(grey).collect()
}
