//! Pictures as their files store them, where that is as indices into a palette or as grey of under 8 bits.

use std::io::{BufReader, Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result};
use image::{DynamicImage, ImageFormat};

use super::picture::{check_room, first_channel};
use crate::file::open_regular;

pub(super) struct Indexed {
    pub size: (u32, u32),
    /// 1, 2, 4 or 8.
    pub bits: u8,
    /// A byte for each pixel.
    pub indices: Vec<u8>,
    /// RGBA.
    pub palette: Vec<[u8; 4]>,
}

impl Indexed {
    /// The first picture of a file that is not TIFF. `None` if it is stored in another way, or animated.
    pub fn read(path: &Path, format: ImageFormat) -> Result<Option<Self>> {
        match format {
            ImageFormat::Png => of_png(path),
            ImageFormat::Gif => of_gif(path),
            ImageFormat::Bmp => of_bmp(path),
            _ => Ok(None),
        }
    }

    /// Whether `picture` looks just like it.
    pub fn shows(&self, picture: &DynamicImage) -> bool {
        let matches = |(&index, pixel): (&u8, &[u8; 4])| {
            let colour = self.palette.get(usize::from(index));
            colour.is_some_and(|colour| colour == pixel || colour[3] == 0 && pixel[3] == 0)
        };
        self.size == (picture.width(), picture.height())
            && self.indices.iter().zip(picture.to_rgba8().as_chunks().0).all(matches)
    }

    /// Whether each index stands for the grey that it is as a sample.
    pub fn is_grey(&self) -> bool {
        self.palette == grey_ramp(self.bits)
    }

    /// The inverse of [`unpack`].
    pub fn packed(&self) -> Vec<u8> {
        let bits = usize::from(self.bits);
        let byte =
            |indices: &[u8]| (1..).zip(indices).map(|(place, index)| index << (8 - place * bits)).sum::<u8>();
        self.indices.chunks(self.size.0 as usize).flat_map(|row| row.chunks(8 / bits).map(byte)).collect()
    }
}

/// A byte for each sample of `bits`, from rows that each begin at a byte.
pub(super) fn unpack(rows: &[u8], width: usize, bits: usize) -> Vec<u8> {
    let sample =
        |row: &[u8], x: usize| row[x * bits / 8] >> (8 - bits - x * bits % 8) & u8::MAX >> (8 - bits);
    rows.chunks((width * bits).div_ceil(8)).flat_map(|row| (0..width).map(move |x| sample(row, x))).collect()
}

/// The palette that grey samples of `bits` stand for.
pub(super) fn grey_ramp(bits: u8) -> Vec<[u8; 4]> {
    let white = u8::MAX >> (8 - bits);
    (0..=white).map(|level| opaque([level * (u8::MAX / white); 3])).collect()
}

pub(super) fn opaque([red, green, blue]: [u8; 3]) -> [u8; 4] {
    [red, green, blue, u8::MAX]
}

fn from_rgb(bytes: &[u8]) -> Vec<[u8; 4]> {
    bytes.as_chunks().0.iter().copied().map(opaque).collect()
}

fn of_png(path: &Path) -> Result<Option<Indexed>> {
    let mut reader = png::Decoder::new(BufReader::new(open_regular(path)?)).read_info()?;
    let info = reader.info();
    let (size, bits, alphas) = (info.size(), info.bit_depth as u8, info.trns.as_deref().unwrap_or_default());
    let mut palette = match info.color_type {
        _ if info.is_animated() => return Ok(None),
        png::ColorType::Indexed => from_rgb(info.palette.as_deref().unwrap_or_default()),
        png::ColorType::Grayscale if bits < 8 => grey_ramp(bits),
        _ => return Ok(None),
    };
    if info.color_type == png::ColorType::Indexed {
        palette.iter_mut().zip(alphas).for_each(|(colour, &alpha)| colour[3] = alpha);
    } else if let Some(clear) = alphas.last().and_then(|&level| palette.get_mut(usize::from(level))) {
        clear[3] = 0;
    }
    check_room(size, 1)?;
    let mut rows = vec![0; reader.output_buffer_size().context("it is too large")?];
    reader.next_frame(&mut rows)?;
    Ok(Some(Indexed { size, bits, indices: unpack(&rows, size.0 as usize, bits.into()), palette }))
}

fn of_gif(path: &Path) -> Result<Option<Indexed>> {
    let mut options = gif::DecodeOptions::new();
    // The file has been decoded once, within our own limits.
    options.set_memory_limit(gif::MemoryLimit::Unlimited);
    let mut decoder = options.read_info(BufReader::new(open_regular(path)?))?;
    let frame = decoder.read_next_frame()?.context("it holds no picture")?.clone();
    let mut palette = from_rgb(frame.palette.as_deref().or(decoder.global_palette()).unwrap_or_default());
    if let Some(clear) = frame.transparent.and_then(|index| palette.get_mut(usize::from(index))) {
        clear[3] = 0;
    }
    let size = (frame.width.into(), frame.height.into());
    let is_still = decoder.next_frame_info()?.is_none();
    Ok(is_still.then(|| Indexed { size, bits: 8, indices: frame.buffer.into_owned(), palette }))
}

/// The decoder gives only colours, so it is given a palette in which each colour is its own index.
fn of_bmp(path: &Path) -> Result<Option<Indexed>> {
    const FILE_HEADER: usize = 14;
    const OLDEST_HEADER: usize = 12;
    let mut bytes = Vec::new();
    open_regular(path)?.read_to_end(&mut bytes)?;
    let number = |at: usize, len: usize| {
        let field = bytes.get(at..at + len).unwrap_or_default();
        field.iter().rfold(0, |number, &byte| number << 8 | usize::from(byte))
    };
    let header = number(FILE_HEADER, 4);
    let (bits, used, entry_bytes) =
        if header == OLDEST_HEADER { (number(24, 2), 0, 3) } else { (number(28, 2), number(46, 4), 4) };
    if ![1, 2, 4, 8].contains(&bits) {
        return Ok(None);
    }
    let count = if (1..1 << bits).contains(&used) { used } else { 1 << bits };
    let table = bytes.get_mut(FILE_HEADER + header..).context("its palette is missing")?;
    let mut palette = Vec::new();
    for (entry, index) in table.chunks_exact_mut(entry_bytes).take(count).zip(0..=u8::MAX) {
        palette.push(opaque([entry[2], entry[1], entry[0]]));
        entry[..3].fill(index);
    }
    let mut reader = image::ImageReader::with_format(Cursor::new(bytes), ImageFormat::Bmp);
    reader.no_limits();
    let indices = first_channel(&reader.decode()?);
    let size = (indices.width(), indices.height());
    Ok(Some(Indexed { size, bits: bits as u8, indices: indices.into_bytes(), palette }))
}
