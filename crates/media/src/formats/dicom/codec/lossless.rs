//! Lossless JPEG (ITU-T T.81 annex H), with every predictor, point transforms and restarts.

use anyhow::{Context, Result, bail, ensure};

use super::markers::{Bits, CUT_SHORT, LOSSLESS, Picture, RESTART_INTERVAL, SCAN, Scan};
use crate::formats::dicom::layout::Layout;

const HUFFMAN_TABLES: u8 = 0xC4;

pub(super) fn decode(picture: &Picture<'_>, layout: &Layout) -> Result<Vec<u16>> {
    let mut values = vec![0; layout.pixels() * layout.samples];
    let (mut tables, mut seen) = (<[Table; 4]>::default(), vec![false; layout.samples]);
    let mut interval = 0;
    for segment in &picture.segments {
        match segment.marker {
            HUFFMAN_TABLES => read_tables(segment.body, &mut tables)?,
            RESTART_INTERVAL => interval = segment.number(),
            SCAN => {
                let scan = picture.scan(segment.body, &mut seen)?;
                ensure!(interval % layout.width == 0, "the JPEG data restarts within a row");
                let pixels = if interval == 0 { layout.pixels() } else { interval };
                for (rows, bits) in
                    values.chunks_mut(pixels * layout.samples).zip(segment.intervals(LOSSLESS))
                {
                    decode_rows(rows, bits, &scan, &tables, picture.bits, layout)?;
                }
            }
            _ => {}
        }
    }
    ensure!(!seen.contains(&false), CUT_SHORT);
    Ok(values)
}

fn decode_rows(
    values: &mut [u16],
    mut bits: Bits<'_>,
    scan: &Scan,
    tables: &[Table; 4],
    precision: u32,
    layout: &Layout,
) -> Result<()> {
    let [predictor, _, dropped] = scan.parameters;
    let dropped = u32::from(dropped & 15);
    ensure!((1..=7).contains(&predictor) && dropped < precision, "a JPEG scan has a bad header");
    let (step, pitch) = (layout.samples, layout.samples * layout.width);
    for y in 0..values.len() / pitch {
        for x in 0..layout.width {
            for &(component, table) in &scan.components {
                let at = y * pitch + x * step + component;
                let back = |distance: usize| i32::from(values[at - distance] >> dropped);
                let predicted = match (x, y, predictor) {
                    (0, 0, _) => 1 << (precision - dropped - 1),
                    (0, ..) => back(pitch),
                    (_, 0, _) | (.., 1) => back(step),
                    _ => predict(predictor, back(step), back(pitch), back(pitch + step)),
                };
                let difference = tables[usize::from(table >> 4 & 3)].difference(&mut bits)?;
                values[at] = ((predicted + difference) as u16) << dropped;
            }
        }
        bits.check()?;
    }
    Ok(())
}

fn predict(predictor: u8, left: i32, above: i32, corner: i32) -> i32 {
    match predictor {
        2 => above,
        3 => corner,
        4 => left + above - corner,
        5 => left + ((above - corner) >> 1),
        6 => above + ((left - corner) >> 1),
        _ => (left + above) >> 1,
    }
}

/// Huffman codes, the shortest and so the likeliest first.
#[derive(Default)]
struct Table(Vec<Code>);

struct Code {
    /// Of 16 bits that start with this code or an earlier one, all are below this.
    bound: u32,
    len: u32,
    /// The number of bits in the difference that follows.
    size: u32,
}

fn read_tables(mut body: &[u8], tables: &mut [Table; 4]) -> Result<()> {
    while let [name, ref rest @ ..] = *body {
        let (counts, rest) = rest.split_first_chunk::<16>().context(CUT_SHORT)?;
        let lens = (1..).zip(counts).flat_map(|(len, &count)| std::iter::repeat_n(len, count.into()));
        let (sizes, rest) = rest.split_at_checked(lens.clone().count()).context(CUT_SHORT)?;
        ensure!(sizes.len() <= 256, "a Huffman table is too long");
        let codes = lens.zip(sizes).scan(0, |bound, (len, &size)| {
            *bound += 1 << (16 - len);
            Some(Code { bound: *bound, len, size: size.into() })
        });
        // The other tables are those of lossy JPEG.
        if let Some(table) = tables.get_mut(usize::from(name)) {
            *table = Table(codes.collect());
        }
        body = rest;
    }
    Ok(())
}

impl Table {
    #[inline]
    fn difference(&self, bits: &mut Bits<'_>) -> Result<i32> {
        let ahead = bits.peek() >> 16;
        let Some(&Code { len, size: size @ ..=16, .. }) = self.0.iter().find(|code| ahead < code.bound)
        else {
            bail!("the JPEG data holds an unknown code")
        };
        bits.take(len);
        Ok(match size {
            0 => 0,
            16 => 1 << 15,
            _ => match bits.take(size) as i32 {
                negative if negative >> (size - 1) == 0 => negative + 1 - (1 << size),
                positive => positive,
            },
        })
    }
}
