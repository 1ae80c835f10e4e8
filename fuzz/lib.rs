//! What each target runs. Any error is a right result, and a panic is not.

use std::path::Path;

use despeckle_lab::phantom::octree::Layer;
use despeckle_lab::phantom::octree::file::Reader;
use despeckle_media::igtl::Message;
use despeckle_media::{self as media};
pub use stack as metaimage;
pub use stack as nifti;
pub use stack as nrrd;

fn on_disk(bytes: &[u8], read: impl Fn(&Path) -> anyhow::Result<()>) {
    gst::init().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("in");
    std::fs::write(&path, bytes).unwrap();
    drop(read(&path));
}

pub fn dicom(bytes: &[u8]) {
    on_disk(bytes, media::fuzz_dicom::file);
}

pub fn jpeg_ls(bytes: &[u8]) {
    media::fuzz_dicom::jpeg(bytes, 0xF7);
}

pub fn lossless_jpeg(bytes: &[u8]) {
    media::fuzz_dicom::jpeg(bytes, 0xC3);
}

/// The three formats differ only in their seeds.
pub fn stack(bytes: &[u8]) {
    on_disk(bytes, media::stack::fuzz::file);
}

pub fn igtl(mut bytes: &[u8]) {
    gst::init().unwrap();
    while let Ok(message) = Message::read(&mut bytes) {
        drop((message.verify(), message.kind(), message.device(), message.readings()));
        if let Ok((pixels, envelope)) = message.to_image() {
            assert_eq!(envelope.seal(&pixels).unwrap().bytes()[58..], message.bytes()[58..]);
            drop((envelope.pose(), envelope.samples(&pixels)));
        }
    }
}

pub fn octree(bytes: &[u8]) {
    on_disk(bytes, |path| {
        let mut reader = Reader::open(path)?;
        let (grid, slices) = (reader.contents.grid, reader.contents.slices.clone());
        for index in grid.layers(&slices) {
            let mut words = Vec::new();
            reader.read(index, &mut words)?;
            let layer = Layer::new(grid, index, words)?;
            layer.label_counts();
            for z in layer.slices() {
                layer.label_at([grid.size[0] - 1, z % grid.size[1], z]);
            }
        }
        Ok(())
    });
}
