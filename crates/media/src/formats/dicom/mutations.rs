//! Seeded mutations and truncations of a small cine in each encoding, which dcmtk and FFmpeg make.

use std::io::{Seek, Write};
use std::process::Command;

use anyhow::Result;
use dicom_core::VR;
use dicom_dictionary_std::{tags, uids};
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;

use super::data_set::{DataSet, element, sequence, short};
use super::display::DisplayTransform;
use super::syntax::TransferSyntax;
use super::{calibration, codec, derived, file, palette};
use crate::error::NoPicture;

const FRAMES: usize = 2;
const ROUNDS: usize = 600;

/// Of 12x10 pixels in colour, with flat runs and noise.
fn cine() -> Vec<u8> {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let pixels: Vec<u8> =
        (0..FRAMES * 360).map(|at| if at % 90 < 45 { 7 } else { random.random() }).collect();
    let region =
        DataSet::from_element_iter([short(tags::REGION_SPATIAL_FORMAT, 1), short(tags::REGION_DATA_TYPE, 1)]);
    let data = DataSet::from_element_iter([
        element(tags::SOP_CLASS_UID, VR::UI, uids::ULTRASOUND_MULTI_FRAME_IMAGE_STORAGE),
        element(tags::SOP_INSTANCE_UID, VR::UI, "1.2.3"),
        element(tags::FRAME_TIME_VECTOR, VR::DS, "0\\40"),
        sequence(tags::SEQUENCE_OF_ULTRASOUND_REGIONS, vec![region]),
        short(tags::SAMPLES_PER_PIXEL, 3),
        element(tags::PHOTOMETRIC_INTERPRETATION, VR::CS, "RGB"),
        short(tags::PLANAR_CONFIGURATION, 0),
        element(tags::NUMBER_OF_FRAMES, VR::IS, FRAMES.to_string()),
        short(tags::ROWS, 10),
        short(tags::COLUMNS, 12),
        short(tags::BITS_ALLOCATED, 8),
        short(tags::BITS_STORED, 8),
        short(tags::HIGH_BIT, 7),
        short(tags::PIXEL_REPRESENTATION, 0),
        element(tags::PIXEL_DATA, VR::OB, pixels),
    ]);
    let mut bytes = Vec::new();
    derived::in_file(data).unwrap().write_all(&mut bytes).unwrap();
    bytes
}

/// What `line` writes to `out`, given the cine as `in`.
fn made_by(line: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in"), cine()).unwrap();
    let mut words = line.split(' ');
    let status = Command::new(words.next().unwrap()).args(words).current_dir(&folder).status();
    assert!(status.expect("run scripts/setup --dev").success(), "{line}");
    std::fs::read(folder.path().join("out")).unwrap()
}

fn encodings() -> impl Iterator<Item = (&'static str, Vec<u8>)> {
    let lines = [
        "dcmconv +ti -e in out",
        "dcmconv +tb in out",
        "dcmconv +td in out",
        "dcmcrle in out",
        "dcmcjpeg +eb +un in out",
        "dcmcjpeg +el +sv 6 in out",
        "dcmcjpls +is in out",
        "dcmcjpls +en +il +un in out",
    ];
    lines.into_iter().map(|line| (line, made_by(line)))
}

fn on_disk(bytes: &[u8]) -> std::fs::File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).and_then(|()| file.rewind()).unwrap();
    file
}

/// Every frame, unless anything is amiss. What can be read must also be fit to write.
fn read(bytes: &[u8]) -> Result<Vec<Vec<u8>>> {
    file::recognises(&bytes[..bytes.len().min(512)]);
    let (origin, survey, mut frames) = file::open(on_disk(bytes))?;
    let transform = DisplayTransform::read(&origin)?;
    calibration::scan_areas(&origin.data, &origin.layout);
    calibration::Timing::read(&origin.data, survey.frames).map(|timing| timing.start(survey.frames));
    derived::describe(
        &origin,
        &Vec::from_iter(0..survey.frames),
        "",
        dicom_dictionary_std::uids::RLE_LOSSLESS,
    )
    .unwrap()
    .write_all(std::io::sink())
    .unwrap();
    let frame = |_| {
        Ok(transform.display(codec::decode(frames.syntax, &frames.next(&origin.layout)?, &origin.layout)?))
    };
    let pictures = (0..survey.frames).map(frame).collect::<Result<_>>()?;
    survey.damage.map_or(Ok(pictures), |damage| Err(anyhow::Error::msg(damage)))
}

fn mutated(bytes: &[u8], from: usize, random: &mut ChaCha8Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..random.random_range(1..4) {
        let at = random.random_range(from..bytes.len());
        bytes[at] = [0, 0xFF, bytes[at] ^ 1, random.random()][random.random_range(0..4)];
    }
    bytes
}

#[test]
fn a_truncated_image_is_neither_read_short_nor_taken_for_a_report() {
    for (name, bytes) in encodings() {
        let whole = read(&bytes).unwrap();
        assert_eq!(whole.len(), FRAMES, "{name}");
        for len in 0..bytes.len() {
            match read(&bytes[..len]) {
                // Deflated data ends with a few bytes that hold no pixel.
                Ok(frames) => assert!(frames == whole && name.contains("+td"), "{name}, cut to {len}"),
                Err(error) => assert!(!error.is::<NoPicture>(), "{name}, cut to {len}"),
            }
        }
    }
}

#[test]
fn no_mutation_of_a_file_panics() {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    for (name, bytes) in encodings() {
        let read_well = (0..ROUNDS).filter(|_| read(&mutated(&bytes, 128, &mut random)).is_ok()).count();
        assert!((1..ROUNDS).contains(&read_well), "{name}: {read_well} were read");
    }
}

#[test]
fn a_mutated_frame_is_whole_or_refused_and_a_halved_one_is_refused() {
    let layout = file::open(on_disk(&cine())).unwrap().0.layout;
    let first_frame = |(_, bytes): (_, Vec<u8>)| {
        let mut frames = file::open(on_disk(&bytes)).unwrap().2;
        (frames.syntax, frames.next(&layout).unwrap())
    };
    let wavelets =
        made_by("ffmpeg -v error -f lavfi -i testsrc=size=12x10 -frames 1 -c jpeg2000 -f rawvideo out");
    let compressed = encodings().map(first_frame).filter(|frame| frame.0 != TransferSyntax::Native);
    let mut random = ChaCha8Rng::seed_from_u64(3);
    for (syntax, bytes) in compressed.chain([(TransferSyntax::Jpeg2000, wavelets)]) {
        assert!(codec::decode(syntax, &bytes, &layout).is_ok(), "{syntax:?}");
        assert!(codec::decode(syntax, &bytes[..bytes.len() / 2], &layout).is_err(), "{syntax:?}");
        for _ in 0..5 * ROUNDS {
            if let Ok(samples) = codec::decode(syntax, &mutated(&bytes, 0, &mut random), &layout) {
                assert_eq!(samples.values.len(), 360, "{syntax:?}");
            }
        }
    }
}

#[test]
fn no_segmented_palette_swells_far_past_its_size() {
    let mut random = ChaCha8Rng::seed_from_u64(4);
    for round in 0..20 * ROUNDS {
        let unit = |_| [0, 0, 1, 2, 3, 6, 255][random.random_range(0..7)];
        let units: Vec<u16> = [0, 1, 9].into_iter().chain((0..round % 24).map(unit)).collect();
        let entries = palette::expand(&units, 1 + round % 2, 256).unwrap_or_default();
        assert!(entries.len() < 512, "{units:?}");
    }
}
