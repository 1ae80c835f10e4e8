//! The types of a stack's samples, and their way to and from the 8 or 16 bits of a frame.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F32,
    F64,
}

/// Evaluates `$body` with `$T` as the Rust type of `$scalar`.
macro_rules! with_type {
    ($scalar:expr, $T:ident => $body:expr) => {
        with_type!($scalar, $T, $body, U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64, F32 f32, F64 f64)
    };
    ($scalar:expr, $T:ident, $body:expr, $($name:ident $type:ty),*) => {
        match $scalar {
            $(Scalar::$name => {
                type $T = $type;
                $body
            })*
        }
    };
}

impl Scalar {
    pub fn bytes(self) -> usize {
        with_type!(self, T => size_of::<T>())
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// The values of little-endian samples.
    #[allow(clippy::unnecessary_cast, clippy::cast_lossless, reason = "one body serves every type")]
    pub fn values(self, bytes: &[u8]) -> Vec<f64> {
        with_type!(self, T => bytes.as_chunks().0.iter().map(|&sample| T::from_le_bytes(sample) as f64).collect())
    }

    /// Makes `sample` the nearest to `value` that the type holds.
    #[allow(clippy::unnecessary_cast, reason = "one body serves every type")]
    pub fn store(self, value: f64, sample: &mut [u8]) {
        let value = if self.is_float() { value } else { value.round() };
        with_type!(self, T => sample.copy_from_slice(&(value as T).to_le_bytes()));
    }

    /// Reverses the bytes of each sample.
    pub(super) fn swap_if(self, big_endian: bool, bytes: &mut [u8]) {
        if big_endian {
            bytes.chunks_exact_mut(self.bytes()).for_each(<[u8]>::reverse);
        }
    }

    /// Turns signed samples into unsigned ones in the same order, or back.
    pub(super) fn toggle_sign(self, bytes: &mut [u8]) {
        if matches!(self, Self::I8 | Self::I16) {
            bytes.chunks_exact_mut(self.bytes()).filter_map(<[u8]>::last_mut).for_each(|top| *top ^= 0x80);
        }
    }
}

/// Spreads the values that wide samples use over 16 bits.
#[derive(Clone, Copy, Debug)]
pub(super) struct Window {
    scalar: Scalar,
    low: f64,
    high: f64,
    /// How many samples are NaN or infinite.
    pub unusable: usize,
}

impl Window {
    /// `None` for samples that fit a frame as they are.
    pub fn empty(scalar: Scalar) -> Option<Self> {
        (scalar.bytes() > 2).then_some(Self { scalar, low: f64::MAX, high: f64::MIN, unusable: 0 })
    }

    pub fn widen(&mut self, bytes: &[u8]) {
        for value in self.scalar.values(bytes) {
            if value.is_finite() {
                (self.low, self.high) = (self.low.min(value), self.high.max(value));
            } else {
                self.unusable += 1;
            }
        }
    }

    fn step(self) -> f64 {
        let step = self.high / 65_535.0 - self.low / 65_535.0;
        step.max(if self.scalar.is_float() { f64::MIN_POSITIVE } else { 1.0 })
    }

    /// What is no number becomes the lowest level.
    pub fn levels(self, bytes: &[u8]) -> Vec<u8> {
        let (values, step) = (self.scalar.values(bytes), self.step());
        values
            .into_iter()
            .flat_map(|value| (((value - self.low) / step + 0.5) as u16).to_le_bytes())
            .collect()
    }

    /// Gives `original` the new `levels`. A sample whose level is unchanged keeps all its bits.
    pub fn restore(self, original: &mut [u8], levels: &[u8]) {
        let (values, before, step) = (self.scalar.values(original), self.levels(original), self.step());
        let samples = original.chunks_exact_mut(self.scalar.bytes());
        for (sample, value, old, &new) in
            itertools::izip!(samples, values, before.as_chunks::<2>().0, levels.as_chunks().0)
        {
            if new != *old && value.is_finite() {
                self.scalar.store(self.low + f64::from(u16::from_le_bytes(new)) * step, sample);
            }
        }
    }
}
