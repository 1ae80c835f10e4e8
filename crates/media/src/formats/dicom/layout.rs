//! The size of the frames and the meaning of their samples, as the tags give them.

use anyhow::{Context, Result, bail, ensure};
use despeckle_engine::frame::check_size;
use dicom_dictionary_std::tags;

use super::data_set::{DataSet, Values};
use super::parser::ElementHeader;
use super::syntax::TransferSyntax;
use crate::error::NoPicture;
use crate::samples::Scalar;

/// In one frame, counting three for a pixel in colour. Decoders need several bytes for each.
const MAX_SAMPLES: usize = 1 << 26;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Photometric {
    /// MONOCHROME1 is `inverted`: its lowest value is white.
    Grey {
        inverted: bool,
    },
    Palette,
    Rgb,
    /// YBR_PARTIAL has the `limited` range of video.
    Ybr {
        limited: bool,
    },
}

/// The order of uncompressed samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    Interleaved,
    Planes,
    /// Two lumas, then the chroma that they share.
    Pairs,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub width: usize,
    pub height: usize,
    /// In each pixel: 1 or 3.
    pub samples: usize,
    pub sample_bytes: usize,
    /// How many bits of a sample are used, and how many unused ones lie below them.
    pub bits: u32,
    pub shift: u32,
    pub signed: bool,
    /// If so, `bits` is the depth of the frames that stand for the samples.
    pub is_float: bool,
    pub colours: Photometric,
    pub order: Order,
}

impl Layout {
    pub fn read(
        data: &DataSet,
        syntax: TransferSyntax,
        ElementHeader { tag, len, .. }: ElementHeader,
    ) -> Result<Self> {
        let needed = |tag, name| data.count(tag).with_context(|| format!("its {name} tag is missing"));
        let (width, height) = (needed(tags::COLUMNS, "Columns")?, needed(tags::ROWS, "Rows")?);
        check_size(width, height)?;
        let (allocated, is_float) = match tag {
            tags::FLOAT_PIXEL_DATA => (32, true),
            tags::DOUBLE_FLOAT_PIXEL_DATA => (64, true),
            _ => (needed(tags::BITS_ALLOCATED, "Bits Allocated")?, false),
        };
        if !is_float && !matches!(allocated, 8 | 16) {
            // These lie beside the scans in an export, and are no reason for an archive to fail.
            if let Some(kind @ ("RTDOSE" | "SEG")) = data.text(tags::MODALITY) {
                bail!(NoPicture(format!("it is a {allocated}-bit DICOM {kind}, and no scan")));
            }
            bail!("{allocated}-bit samples are not supported, only 8, 16 and floats");
        }
        let bits = if is_float { 16 } else { data.count(tags::BITS_STORED).unwrap_or(allocated) };
        ensure!((1..=allocated).contains(&bits), "it claims to store {bits} bits in samples of {allocated}");
        let high_bit =
            data.count(tags::HIGH_BIT).filter(|high| !is_float && (bits..allocated).contains(high));

        let (name, samples) =
            (data.text(tags::PHOTOMETRIC_INTERPRETATION), data.count(tags::SAMPLES_PER_PIXEL));
        let name =
            name.unwrap_or(if samples == Some(3) { "RGB" } else { "MONOCHROME2" }).to_ascii_uppercase();
        let (colours, usual) = Photometric::named(&name)?;
        let samples = samples.unwrap_or(usual);
        ensure!(samples == usual, "it is {name}, yet claims {samples} samples a pixel");
        ensure!(
            !is_float || name == "MONOCHROME2",
            "its samples are floats, which only MONOCHROME2 may have"
        );
        let shown = if colours == Photometric::Palette { 3 } else { samples };
        ensure!(
            width * height * shown <= MAX_SAMPLES,
            "a frame of {width}x{height} is over the limit of {MAX_SAMPLES} samples"
        );

        // Some tools decompress a picture to full chroma, and leave its name as it was.
        let frames = data.count(tags::NUMBER_OF_FRAMES).unwrap_or(1).max(1);
        let full = (width * height * 3 * allocated / 8).saturating_mul(frames) as u64;
        let order = if name.ends_with("_422") && len.is_some_and(|len| len < full) {
            ensure!(width % 2 == 0, "it is {name}, which needs an even width, and is {width} wide");
            Order::Pairs
        } else if samples == 3 && data.count(tags::PLANAR_CONFIGURATION) == Some(1) {
            Order::Planes
        } else {
            Order::Interleaved
        };
        Ok(Self {
            width,
            height,
            samples,
            sample_bytes: allocated / 8,
            bits: bits as u32,
            shift: high_bit
                .filter(|_| syntax == TransferSyntax::Native)
                .map_or(0, |high| (high + 1 - bits) as u32),
            signed: samples == 1 && data.count(tags::PIXEL_REPRESENTATION) == Some(1),
            is_float,
            colours,
            order,
        })
    }

    pub fn pixels(&self) -> usize {
        self.width * self.height
    }

    /// The type of a grey sample, as a derived image or a volume holds it.
    pub fn scalar(&self) -> Scalar {
        match (self.sample_bytes, self.signed) {
            (1, false) => Scalar::U8,
            (1, true) => Scalar::I8,
            (2, false) => Scalar::U16,
            (2, true) => Scalar::I16,
            (4, _) => Scalar::F32,
            _ => Scalar::F64,
        }
    }

    /// Of an uncompressed frame.
    pub fn frame_bytes(&self) -> usize {
        self.pixels() * self.sample_bytes * if self.order == Order::Pairs { 2 } else { self.samples }
    }

    /// The bits that are used, as low bits.
    pub fn mask(&self) -> u16 {
        u16::MAX >> (16 - self.bits)
    }

    /// The number that the low bits of `pattern` stand for.
    pub fn value(&self, pattern: u16) -> i32 {
        let sign = i32::from(self.signed) << (self.bits - 1);
        (i32::from(pattern & self.mask()) ^ sign) - sign
    }

    /// The grey to display for a stored sample: unsigned, and with black at zero.
    pub fn displayed(&self, stored: u16) -> u16 {
        (stored >> self.shift & self.mask()) ^ self.flip()
    }

    /// The inverse of [`Layout::displayed`]. Greys beyond white are white.
    pub fn stored(&self, displayed: u16) -> i32 {
        self.value(displayed.min(self.mask()) ^ self.flip())
    }

    /// Flipping the sign bit adds half the range, and flipping every bit turns the range over.
    fn flip(&self) -> u16 {
        let sign = u16::from(self.signed) << (self.bits - 1);
        if self.colours == (Photometric::Grey { inverted: true }) { sign ^ self.mask() } else { sign }
    }
}

impl Photometric {
    /// With its number of samples in a pixel.
    fn named(name: &str) -> Result<(Self, usize)> {
        Ok(match name {
            "MONOCHROME1" => (Self::Grey { inverted: true }, 1),
            "MONOCHROME2" => (Self::Grey { inverted: false }, 1),
            "PALETTE COLOR" => (Self::Palette, 1),
            // JPEG 2000 undoes its own two transforms.
            "RGB" | "YBR_RCT" | "YBR_ICT" => (Self::Rgb, 3),
            "YBR_FULL" | "YBR_FULL_422" => (Self::Ybr { limited: false }, 3),
            "YBR_PARTIAL_422" | "YBR_PARTIAL_420" => (Self::Ybr { limited: true }, 3),
            _ => bail!(
                "the photometric interpretation '{:.32}' is not supported",
                name.escape_default().to_string()
            ),
        })
    }
}
