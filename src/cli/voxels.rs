//! What `grow` and `surface` share: a volume's stored values.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use despeckle_media::stack::{Header, Scalar, SliceReader};
use itertools::Itertools;

/// A number that is not NaN.
pub(super) fn number(text: &str) -> Result<f64, String> {
    let number = text.trim().parse().ok().filter(|number: &f64| !number.is_nan());
    number.ok_or_else(|| format!("'{text}' is not a number"))
}

/// `value` as a voxel of this type would hold it, so that a typed 0.1 equals a stored 0.1.
pub(super) fn as_stored(value: f64, scalar: Scalar) -> f64 {
    if scalar == Scalar::F32 { f64::from(value as f32) } else { value }
}

/// A stored value, with no more digits than its type has.
pub(super) fn show(value: f64, scalar: Scalar) -> String {
    if scalar == Scalar::F32 { (value as f32).to_string() } else { value.to_string() }
}

/// One volume of single values, a slice at a time. Its errors name the file.
pub(super) struct Voxels {
    path: PathBuf,
    reader: SliceReader,
    pub size: [usize; 3],
    /// So far.
    pub nans: u64,
}

impl Voxels {
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display();
        let reader = SliceReader::open(path).with_context(|| name.to_string())?;
        let Header { size, channels, .. } = &reader.header;
        ensure!(*channels == 1, "{name}: it is in colour, and one value for each voxel is needed");
        ensure!(
            size.iter().skip(3).all(|&side| side == 1),
            "{name}: it is {}D ({}), and one 3D volume is needed",
            size.len(),
            size.iter().join("x")
        );
        Ok(Self { path: path.to_owned(), size: [size[0], size[1], reader.header.slices()], reader, nans: 0 })
    }

    pub fn header(&self) -> &Header {
        &self.reader.header
    }

    /// The next slice's samples, little-endian.
    pub fn next(&mut self) -> Result<Option<Vec<u8>>> {
        let slice = self.reader.next_slice().with_context(|| self.path.display().to_string())?;
        let scalar = self.header().scalar;
        if let Some(bytes) = slice.as_ref().filter(|_| scalar.is_float()) {
            self.nans += scalar.values(bytes).iter().filter(|value| value.is_nan()).count() as u64;
        }
        Ok(slice)
    }

    /// Says what may make the `outcome` differ from what the user expects.
    pub fn warn(&self, outcome: &str) {
        let [slope, intercept] = self.header().scale;
        let scale = ([slope, intercept] != [1.0, 0.0]).then(|| {
            format!("values are taken as stored, without its slope of {slope} and intercept of {intercept}")
        });
        let nans = match self.nans {
            0 => None,
            1 => Some(format!("1 voxel is NaN, and counts as outside the {outcome}")),
            count => Some(format!("{count} voxels are NaN, and count as outside the {outcome}")),
        };
        super::warn(&self.path, [&self.reader.warning, &scale, &nans].into_iter().flatten());
    }
}
