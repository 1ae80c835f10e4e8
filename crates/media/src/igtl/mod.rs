//! OpenIGTLink, with header versions 1 and 2. All numbers in its messages are big-endian.

mod image;
mod message;
mod tracking;

pub use image::Envelope;
pub use message::{Message, Status, wire_name};
pub use tracking::{Pose, Reading};

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// A field of text, up to its padding.
fn name(field: &[u8]) -> &[u8] {
    field.split(|&byte| byte == 0).next().unwrap_or_default()
}
