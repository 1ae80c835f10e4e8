//! The way of a file's samples to the unsigned 8 or 16 bits of a frame, and back.

use super::scalar::Scalar;
use super::units::Units;

/// The lowest and the highest of the values that stand for no data.
pub(crate) type Padding = Option<[f64; 2]>;

/// The values that a file uses. Wide samples are spread over 16 bits by it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    pub scalar: Scalar,
    padding: Padding,
    low: f64,
    high: f64,
    /// How many samples are NaN or infinite, and not padding.
    unusable: usize,
}

impl Window {
    pub fn empty(scalar: Scalar, padding: Padding) -> Self {
        Self { scalar, padding, low: f64::MAX, high: f64::MIN, unusable: 0 }
    }

    /// The same, for an output that is to show nothing of the source in its blanked part. The
    /// outline of padding or NaN would show text there.
    pub fn for_output(self, blanked: bool) -> Restorer {
        Restorer { window: self, blanked }
    }

    pub fn is_wide(self) -> bool {
        self.scalar.bytes() > 2
    }

    /// Whether frames hold less than the samples do. If so, all samples go through
    /// [`Window::widen`] first, and the way back needs them again.
    pub fn needs_originals(self) -> bool {
        self.is_wide() || self.padding.is_some()
    }

    pub fn is_padding(self, value: f64) -> bool {
        self.padding
            .is_some_and(|[low, high]| (low..=high).contains(&value) || low.is_nan() && value.is_nan())
    }

    pub fn widen(&mut self, bytes: &[u8]) {
        for value in self.scalar.values(bytes) {
            match value.is_finite() {
                _ if self.is_padding(value) => {}
                true => (self.low, self.high) = (self.low.min(value), self.high.max(value)),
                false => self.unusable += 1,
            }
        }
    }

    /// The lowest and the highest value, one of which stands in for padding. Black and white in
    /// 8 bits do not depend on the values, so there it needs no stand-in.
    pub fn stand_ins(self) -> Option<[f64; 2]> {
        (self.scalar.bytes() > 1 && self.low <= self.high).then_some([self.low, self.high])
    }

    pub fn warning(self) -> Option<String> {
        (self.unusable > 0).then(|| {
            format!(
                "{} voxels are NaN or infinite; they count as black or white, and an output of floats keeps them",
                self.unusable
            )
        })
    }

    fn step(self) -> f64 {
        let step = self.high / 65_535.0 - self.low / 65_535.0;
        step.max(if self.scalar.is_float() { f64::MIN_POSITIVE } else { 1.0 })
    }

    /// NaN and padding become the lowest level.
    fn level(self, value: f64, step: f64) -> u16 {
        if self.is_padding(value) { 0 } else { ((value - self.low) / step + 0.5) as u16 }
    }

    /// The stored values that [`Window::levels`] stand for.
    pub fn units(self) -> Units {
        let (slope, intercept) = match self.scalar {
            _ if self.is_wide() => self.stand_ins().map_or((1.0, 0.0), |[low, _]| (self.step(), low)),
            Scalar::I8 => (1.0, i8::MIN.into()),
            Scalar::I16 => (1.0, i16::MIN.into()),
            _ => (1.0, 0.0),
        };
        let stand_ins = self.stand_ins().filter(|_| self.padding.is_some() || self.unusable > 0);
        let no_data = stand_ins.map(|[low, _]| (low - intercept) as u16);
        Units { slope, intercept, name: None, is_exact: !self.scalar.is_float() && slope == 1.0, no_data }
    }

    pub fn levels(self, mut bytes: Vec<u8>) -> Vec<u8> {
        if self.is_wide() {
            let (values, step) = (self.scalar.values(&bytes), self.step());
            return values.into_iter().flat_map(|value| self.level(value, step).to_le_bytes()).collect();
        }
        if let Some([low, _]) = self.stand_ins() {
            let values = self.scalar.values(&bytes);
            for (sample, value) in bytes.chunks_exact_mut(self.scalar.bytes()).zip(values) {
                if self.is_padding(value) {
                    self.scalar.store(low, sample);
                }
            }
        }
        self.scalar.toggle_sign(&mut bytes);
        bytes
    }
}

/// Puts what was filtered back among the source's own samples.
#[derive(Clone, Copy)]
pub(crate) struct Restorer {
    pub window: Window,
    blanked: bool,
}

impl Restorer {
    /// `filtered` holds levels if the samples are wide, and otherwise samples. Padding, NaN and
    /// a sample whose level is unchanged keep all their bits.
    pub fn restore(self, original: &mut [u8], filtered: &[u8]) {
        let Self { window, blanked } = self;
        let (scalar, step) = (window.scalar, window.step());
        let values = scalar.values(original);
        let samples = original.chunks_exact_mut(scalar.bytes());
        for (sample, value, new) in itertools::izip!(samples, values, filtered.chunks(scalar.bytes().min(2)))
        {
            let is_data = value.is_finite() && !window.is_padding(value);
            match *new {
                _ if !is_data && !blanked => {}
                [low, high] if window.is_wide() => {
                    let level = u16::from_le_bytes([low, high]);
                    if blanked && level == 0 || !is_data || level != window.level(value, step) {
                        scalar.store(window.low + f64::from(level) * step, sample);
                    }
                }
                _ => sample.copy_from_slice(new),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn untouched_levels_give_back_every_bit_and_padding_outlasts_any_change() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for scalar in [Scalar::I8, Scalar::U16, Scalar::I16, Scalar::I32, Scalar::F32, Scalar::F64] {
            let mut bytes: Vec<u8> = (0..800).map(|_| random.random()).collect();
            let padding = scalar.values(&bytes)[0];
            bytes.copy_within(..8, 400);
            let mut window = Window::empty(scalar, Some([padding; 2]));
            window.widen(&bytes);
            let restored = |mut levels: Vec<u8>| {
                let mut original = bytes.clone();
                scalar.toggle_sign(&mut levels);
                window.for_output(false).restore(&mut original, &levels);
                original
            };
            let levels = window.levels(bytes.clone());
            assert_eq!(restored(levels.clone()), bytes, "{scalar:?}");
            let changed = restored(levels.iter().map(|byte| !byte).collect());
            assert!(changed != bytes && changed[400..][..scalar.bytes()] == bytes[..scalar.bytes()]);
        }
    }
}
