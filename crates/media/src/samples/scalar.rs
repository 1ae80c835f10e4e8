//! The numeric types of stored samples.

use despeckle_engine::frame::Rect;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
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

    /// Only that part of rows of `width` samples, if there is a `rect`.
    pub fn crop(self, bytes: Vec<u8>, width: usize, rect: Option<Rect>) -> Vec<u8> {
        let (Some(rect), len) = (rect, self.bytes()) else { return bytes };
        let rows = bytes.chunks_exact(width * len).skip(rect.y).take(rect.height);
        rows.flat_map(|row| &row[rect.x * len..rect.right() * len]).copied().collect()
    }

    /// Reverses the bytes of each sample.
    pub(crate) fn swap_if(self, big_endian: bool, bytes: &mut [u8]) {
        if big_endian {
            bytes.chunks_exact_mut(self.bytes()).for_each(<[u8]>::reverse);
        }
    }

    /// Turns signed samples into unsigned ones in the same order, or back.
    pub(crate) fn toggle_sign(self, bytes: &mut [u8]) {
        if matches!(self, Self::I8 | Self::I16) {
            bytes.chunks_exact_mut(self.bytes()).filter_map(<[u8]>::last_mut).for_each(|top| *top ^= 0x80);
        }
    }
}
