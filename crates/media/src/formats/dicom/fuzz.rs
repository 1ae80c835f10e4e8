//! What the targets in `fuzz/` run.

use std::path::Path;

use super::codec;
use super::layout::{Layout, Order, Photometric};
use super::reader::Reader;
use super::slice::Slice;
use super::syntax::TransferSyntax;
use super::writer::Writer;
use crate::options::ReadOptions;
use crate::source::Source;

/// Larger pictures are slow, and reach no other code.
const MAX_PIXELS: usize = 1 << 16;

/// Reads a file as `--salvage` does, and writes what it could read.
pub fn file(path: &Path) -> anyhow::Result<()> {
    let (origin, _, frames) = super::file::open(std::fs::File::open(path)?)?;
    // Video is GStreamer's to decode.
    anyhow::ensure!(origin.layout.pixels() <= MAX_PIXELS && frames.syntax != TransferSyntax::Video);
    drop(Slice::describe(path));
    let mut reader = Reader::open(path, ReadOptions { salvage: true, ..ReadOptions::default() })?;
    reader.metadata();
    let origin = reader.origin.clone();
    let mut writer = Writer::create(&path.with_extension("out"), origin, &Default::default())?;
    while let Some(frame) = reader.next()? {
        writer.write(frame)?;
    }
    reader.warnings();
    writer.finish().map(drop)
}

/// Decodes a JPEG whose frame header has `marker`, under tags that agree with that header.
pub fn jpeg(bytes: &[u8], marker: u8) {
    let Some(&[_, _, _, _, bits, _, height, _, width, samples]) =
        bytes.windows(10).find(|head| head[..2] == [0xFF, marker])
    else {
        return;
    };
    let layout = Layout {
        width: width.max(1).into(),
        height: height.max(1).into(),
        samples: if samples == 3 { 3 } else { 1 },
        sample_bytes: if bits > 8 { 2 } else { 1 },
        bits: bits.clamp(1, 16).into(),
        shift: 0,
        signed: false,
        is_float: false,
        colours: if samples == 3 { Photometric::Rgb } else { Photometric::Grey { inverted: false } },
        order: Order::Interleaved,
    };
    if let Ok(decoded) = codec::decode(TransferSyntax::Jpeg { lossy: false }, bytes, &layout) {
        assert_eq!(decoded.values.len(), layout.pixels() * layout.samples);
    }
}
