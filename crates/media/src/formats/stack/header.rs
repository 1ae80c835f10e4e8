//! What a header says, whatever its format.

use std::io::{BufRead, Read};
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use despeckle_engine::frame::check_size;
use itertools::Itertools;

use super::geometry::Geometry;
use super::nifti_header::NiftiHeader;
use crate::samples::{Padding, Scalar};

/// Room for the transforms of some 100,000 tracked frames.
const LONGEST_HEADER: u64 = 64 << 20;
const MAX_LINES: usize = 2_000_000;
const LARGEST_SLICE: usize = 256 << 20;
const MAX_AXES: usize = 7;
const SIGNATURE: &str = "Despeckle";

/// Keys and values in the file's order. Each character stands for one byte, so any encoding survives.
pub(super) type Fields = Vec<(String, String)>;

/// The format's own account of all but the storage. An output in that format repeats it as it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum NativeHeader {
    #[default]
    None,
    Meta(Fields),
    Nrrd(Fields),
    Nifti(NiftiHeader),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    /// The fastest axis first.
    pub size: Vec<usize>,
    pub channels: usize,
    pub scalar: Scalar,
    /// The slope and intercept that turn stored values into real ones.
    pub scale: [f64; 2],
    pub geometry: Geometry,
    /// Whether the file leaves a spacing unsaid, so that the geometry has 1 in its place.
    pub(super) lacks_spacing: bool,
    pub(super) padding: Padding,
    /// Whether the last axis is a list of frames, which the file has as its fastest.
    pub(super) is_interleaved: bool,
    /// What the format itself gives no meaning, such as a frame's transforms.
    pub(super) fields: Fields,
    pub(super) native: NativeHeader,
}

impl Header {
    pub fn new(size: Vec<usize>, scalar: Scalar, geometry: Geometry) -> Self {
        Self {
            size,
            channels: 1,
            scalar,
            scale: [1.0, 0.0],
            geometry,
            lacks_spacing: false,
            padding: None,
            is_interleaved: false,
            fields: Fields::new(),
            native: NativeHeader::None,
        }
    }

    /// For a mask or classes of this volume.
    pub fn labels(&self) -> Self {
        let native = match self.native.clone() {
            NativeHeader::Nifti(own) => NativeHeader::Nifti(own.without_display_range()),
            native => native,
        };
        Self {
            fields: self.fields.clone(),
            is_interleaved: self.is_interleaved,
            native,
            ..Self::new(self.size.clone(), Scalar::U8, self.geometry)
        }
    }

    pub fn is_nifti(&self) -> bool {
        matches!(self.native, NativeHeader::Nifti(_))
    }

    pub fn slices(&self) -> usize {
        self.size[2..].iter().product()
    }

    pub(crate) fn slice_bytes(&self) -> usize {
        self.size[0] * self.size[1] * self.channels * self.scalar.bytes()
    }

    /// After this, the sizes can be multiplied.
    pub(super) fn check(&self) -> Result<()> {
        let Self { size, channels, scalar, .. } = self;
        check_axes(size.len())?;
        check_size(size[0], size[1])?;
        ensure!(
            *channels == 1 || matches!(channels, 3 | 4) && *scalar == Scalar::U8,
            "voxels of {channels} values are not supported, but for 8-bit RGB and RGBA"
        );
        ensure!(
            self.slice_bytes() <= LARGEST_SLICE,
            "a slice is larger than the limit of {} MiB",
            LARGEST_SLICE >> 20
        );
        let total = size[2..].iter().try_fold(self.slice_bytes(), |total, &side| total.checked_mul(side));
        ensure!(total.is_some_and(|total| total > 0), "its size, {}, is impossible", size.iter().join("x"));
        let Geometry { origin, steps, .. } = self.geometry;
        ensure!(
            origin.iter().chain(steps.as_flattened()).all(|x| x.is_finite()),
            "its geometry is not finite"
        );
        Ok(())
    }

    pub(super) fn signature(&self) -> Option<&str> {
        find(&self.fields, &[SIGNATURE])
    }

    /// Records our version and settings, after those of any earlier run.
    pub fn sign(&mut self, comment: &str) {
        let comment = as_text(comment.replace(['\n', '\r'], " ").as_bytes());
        match self.fields.iter_mut().find(|field| field.0 == SIGNATURE) {
            Some((_, earlier)) => *earlier = format!("{earlier}; {comment}"),
            None => self.fields.insert(0, (SIGNATURE.into(), comment)),
        }
    }
}

pub(super) fn check_axes(count: usize) -> Result<()> {
    ensure!(
        (2..=MAX_AXES).contains(&count),
        "its number of axes, {count}, is outside the limits of 2 to {MAX_AXES}"
    );
    Ok(())
}

/// How and where the samples lie.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Storage {
    pub big_endian: bool,
    pub compressed: bool,
    /// Another file, from the header's folder. Without it, they follow the header.
    pub file: Option<PathBuf>,
    /// Bytes to pass over. -1 says that the samples are the end of the file.
    pub skip: i64,
}

pub(super) fn as_text(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

pub(super) fn as_bytes(text: &str) -> Vec<u8> {
    text.chars().map(|letter| letter as u8).collect()
}

/// The one file that a header names for its samples.
pub(super) fn data_path(name: &str) -> Result<PathBuf> {
    use std::os::unix::ffi::OsStringExt;
    let is_many = name.starts_with("LIST") || name.contains('%') && name.split_whitespace().count() >= 4;
    ensure!(!is_many, "data in a file for each slice is not supported");
    Ok(std::ffi::OsString::from_vec(as_bytes(name)).into())
}

/// A header's lines without their ends, up to the end of the file.
pub(super) fn lines(file: &mut impl BufRead) -> impl Iterator<Item = Result<String>> {
    let mut file = file.take(LONGEST_HEADER);
    (0..).map_while(move |count| {
        let mut line = Vec::new();
        let mut read = || {
            file.read_until(b'\n', &mut line)?;
            let limit = LONGEST_HEADER >> 20;
            ensure!(
                file.limit() > 0 && count < MAX_LINES,
                "its header is beyond the limits of {limit} MiB and {MAX_LINES} lines"
            );
            Ok((!line.is_empty()).then(|| as_text(&line).trim_end_matches(['\n', '\r']).to_owned()))
        };
        read().transpose()
    })
}

/// The value of the first of `keys` that is there.
pub(super) fn find<'a>(fields: &'a Fields, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| fields.iter().find(|field| field.0 == *key)).map(|field| field.1.as_str())
}

pub(super) fn require<'a>(fields: &'a Fields, key: &str) -> Result<&'a str> {
    find(fields, &[key]).with_context(|| format!("its header has no {key}"))
}

/// The numbers in `text`, between spaces, commas or brackets.
pub(super) fn numbers<T: FromStr>(text: &str) -> Result<Vec<T>> {
    let words = text.split([' ', '\t', ',', '(', ')']).filter(|word| !word.is_empty());
    let parse =
        |word: &str| word.parse().ok().with_context(|| format!("its header has '{word:.40}' for a number"));
    words.take(MAX_AXES * MAX_AXES + 1).map(parse).collect()
}

/// The number under `key`, or else `default`.
pub(super) fn number<T: FromStr>(fields: &Fields, keys: &[&str], default: T) -> Result<T> {
    Ok(numbers(find(fields, keys).unwrap_or_default())?.into_iter().next().unwrap_or(default))
}

pub(super) fn field(key: &str, value: impl std::fmt::Display) -> (String, String) {
    (key.to_owned(), value.to_string())
}
