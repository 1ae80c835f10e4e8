//! One look at a whole frame: whether it is a scanner's screen, and where the scan is.

use std::sync::Arc;
use std::time::Instant;

use cudarc::driver::CudaStream;
use itertools::izip;

use super::outline;
use super::thumbnail::{CELLS, SIZE, Snapshot, columns_of_places, pixel_at};
use crate::device::Device;
use crate::device::cuda::{Buffer, Readback};
use crate::device::padded::PaddedPlane;
use crate::error::Result;
use crate::frame::{Bitmap, link};
use crate::network;
use crate::network::AREA;

/// Log odds beyond this leave no doubt.
pub(super) const SURE: f32 = 2.5;
/// The network was fitted to over three screens for each other picture, which leans its log odds this far.
const PRIOR: f32 = 1.0;
/// A patch is a pane if it has this share of the frame, and this share of the largest patch.
const LEAST_PANE: [f32; 2] = [0.004, 0.08];
const MOST_PANES: usize = 8;
/// A pixel shows something if it is this many levels above the frame's black.
const LIT: u8 = 10;
/// A white form has no black of its own.
const LIGHTEST_BLACK: u8 = 48;
/// A frame that shows something, with fewer grainy places than this, has neither speckle nor text.
const LEAST_GRAIN: usize = 8;
/// In the network's result: the area's log odds at each corner of a cell, and then those of no screen.
const OUTPUTS: usize = 8;

pub struct Detection {
    /// The log odds that the frame is no scanner's screen.
    pub(super) picture: f32,
    /// The scan area, in a bitmap the size of the frame.
    pub(super) outline: Bitmap,
    /// For each of the thumbnail's places, the log odds that it is in the scan area.
    pub(super) odds: Vec<f32>,
    /// The places that show something.
    pub(super) lit: Bitmap,
}

/// The memory that the area's network runs in, on one device.
#[derive(Default)]
pub struct Detector {
    features: PaddedPlane,
    layers: network::cpu::Layers,
    on_card: Option<OnCard>,
}

struct OnCard {
    stream: Arc<CudaStream>,
    layers: network::cuda::Layers,
    features: Buffer,
    result: Readback,
}

impl Detector {
    /// Any CPU may take the place of another, but a GPU must stay the same.
    pub fn detect(&mut self, device: &Device, snapshot: &Snapshot) -> Result<Detection> {
        let start = Instant::now();
        let features = snapshot.features();
        let prepared = start.elapsed();
        let result = self.infer(device, &features)?;
        let inferred = start.elapsed() - prepared;
        let cells = CELLS[0] * CELLS[1];
        let mut picture = result[4 * cells..].iter().sum::<f32>() / (4 * cells) as f32 + PRIOR;
        let mut odds = vec![0.0; SIZE[0] * SIZE[1]];
        for (y, row) in odds.chunks_mut(SIZE[0]).enumerate() {
            let left = &result[y % 2 * 2 * cells + y / 2 * CELLS[0]..];
            for (pair, &left, &right) in izip!(row.as_chunks_mut().0, left, &left[cells..]) {
                *pair = [left, right];
            }
        }

        let shown = snapshot.levels_at_places();
        let black = LIGHTEST_BLACK.min(*shown.clone().select_nth_unstable(shown.len() / 20).1);
        let lit = where_in(&shown, |&level| level > black.saturating_add(LIT));
        let is_grainy = |(&level, &right, &below): (&u8, &u8, &u8)| level != right && level != below;
        let grainy = izip!(&shown, &shown[1..], &shown[SIZE[0]..]).filter(|&place| is_grainy(place));
        if lit.count() > 0 && grainy.take(LEAST_GRAIN).count() < LEAST_GRAIN {
            picture = picture.max(SURE);
        }
        let panes = if picture < SURE { keep_panes(&mut odds, &lit) } else { Vec::new() };
        let seeds = Vec::from_iter(panes.into_iter().map(|place| pixel_at(place, snapshot.size)));
        let outline = outline::trace(snapshot, &odds, &seeds);
        tracing::trace!("a detection took {:.0?}, its network {inferred:.0?} of that", start.elapsed());
        Ok(Detection { picture, outline, odds, lit })
    }

    /// Both are stored by channel, row and column.
    pub fn infer(&mut self, device: &Device, features: &[f32]) -> Result<Vec<f32>> {
        match device {
            Device::Cpu(cpu) => Ok(cpu.run(|level| {
                self.features.reshape(CELLS, AREA.inputs()).fill_from(features);
                self.layers.run(level, &AREA, &self.features).to_vec()
            })),
            Device::Cuda(gpu) => {
                gpu.bind()?;
                let OnCard { stream, layers, features: buffer, result } = match &mut self.on_card {
                    Some(on_card) => on_card,
                    none => none.insert(OnCard {
                        stream: gpu.new_stream()?,
                        layers: network::cuda::Layers::new(gpu, &AREA)?,
                        features: Buffer::default(),
                        result: Readback::default(),
                    }),
                };
                let features = buffer.upload(stream, bytemuck::cast_slice(features))?;
                let last = layers.queue(stream, CELLS, features)?;
                // SAFETY: the last layer has this many floats, and the wait follows at once.
                unsafe { result.queue(stream, last, OUTPUTS * CELLS[0] * CELLS[1] * size_of::<f32>()) }?;
                stream.synchronize()?;
                Ok(result.get().to_vec())
            }
        }
    }
}

/// The places whose values pass a test.
fn where_in<T>(values: &[T], passes: impl Fn(&T) -> bool) -> Bitmap {
    let (mut bitmap, flags) =
        (Bitmap::new(SIZE), Vec::from_iter(values.iter().map(|value| passes(value).into())));
    flags.chunks(SIZE[0]).enumerate().for_each(|(y, flags)| bitmap.pack(y, flags));
    bitmap
}

/// Rules out scraps, and patches that show nothing. Returns a place deep inside each pane that is left.
fn keep_panes(odds: &mut [f32], lit: &Bitmap) -> Vec<[usize; 2]> {
    let (mut rest, mut patches) = (where_in(odds, |&odds| odds > 0.0), Vec::new());
    while let Some((y, span)) = (0..SIZE[1]).find_map(|y| Some((y, rest.span(y)?))) {
        let mut patch = Bitmap::new(SIZE);
        patch.set(span.start, y);
        link(&rest, &mut patch, &mut Vec::new());
        rest = rest.less(&patch);
        patches.push((patch.count() as f32, patch));
    }
    patches.sort_by(|a, b| b.0.total_cmp(&a.0));
    let largest = patches.first().map_or(0.0, |patch| patch.0);
    let least = (LEAST_PANE[0] * odds.len() as f32).max(LEAST_PANE[1] * largest);
    let mut panes = Vec::new();
    for (count, patch) in patches {
        let (shows_something, mut deepest) = (patch.clone().and(lit).count() > 8, (0.0, [0, 0]));
        let is_pane = count >= least && shows_something && panes.len() < MOST_PANES;
        for y in 0..SIZE[1] {
            patch.visit(y, |x| match &mut odds[y * SIZE[0] + x] {
                odds if !is_pane => *odds = -2.0 * SURE,
                odds if *odds > deepest.0 => deepest = (*odds, [x, y]),
                _ => {}
            });
        }
        panes.extend(is_pane.then_some(deepest.1));
    }
    panes
}

/// The places whose middle pixel is in `outline`, which is the size of the frame.
pub(super) fn places_in(outline: &Bitmap) -> Bitmap {
    let (columns, mut places) = (columns_of_places(outline.size()), Bitmap::new(SIZE));
    for (y, words) in places.words.chunks_mut(SIZE[0].div_ceil(64)).enumerate() {
        let row = outline.row(pixel_at([0, y], outline.size())[1]);
        for (word, columns) in words.iter_mut().zip(columns.chunks(64)) {
            *word = columns.iter().rev().fold(0, |word, x| word << 1 | row[x / 64] >> (x % 64) & 1);
        }
    }
    places
}

impl Detection {
    /// The places that are surely outside the scan area, and those that are surely in it.
    pub(super) fn sure_places(&self) -> [Bitmap; 2] {
        [where_in(&self.odds, |&odds| odds < -SURE), where_in(&self.odds, |&odds| odds > SURE)]
    }

    /// Whether the network hesitated over the kind of picture, or over much of what it shows.
    pub(super) fn is_doubtful(&self) -> bool {
        let lit = |places: Bitmap| places.eroded(1).and(&self.lit).count();
        let unsure = || lit(where_in(&self.odds, |odds| odds.abs() < SURE));
        self.picture.abs() < 1.0
            || self.picture < 0.0 && 10 * unsure() > lit(where_in(&self.odds, |&odds| odds > 0.0))
    }
}
