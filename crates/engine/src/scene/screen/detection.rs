//! One look at a whole frame: whether it is a scanner's screen, and where the scan is.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use itertools::{iproduct, izip};

use super::outline;
use super::thumbnail::{CELLS, SIZE, Snapshot, pixel_at};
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
        let result = self.infer(device, &snapshot.features())?;
        let cells = CELLS[0] * CELLS[1];
        let mut picture = result[4 * cells..].iter().sum::<f32>() / (4 * cells) as f32 + PRIOR;
        let at_place =
            |(y, x): (usize, usize)| result[(y % 2 * 2 + x % 2) * cells + y / 2 * CELLS[0] + x / 2];
        let mut odds = Vec::from_iter(places().map(at_place));

        let mut levels = Vec::from_iter(places().map(|(y, x)| snapshot.level_at([x, y])));
        let shown = levels.clone();
        let black = LIGHTEST_BLACK.min(*levels.select_nth_unstable(shown.len() / 20).1);
        let lit = where_in(&shown, |&level| level > black.saturating_add(LIT));
        let is_grainy = |(&level, &right, &below): (&u8, &u8, &u8)| level != right && level != below;
        let grainy = izip!(&shown, &shown[1..], &shown[SIZE[0]..]).filter(|&place| is_grainy(place));
        if lit.count() > 0 && grainy.take(LEAST_GRAIN).count() < LEAST_GRAIN {
            picture = picture.max(SURE);
        }
        let panes = if picture < SURE { keep_panes(&mut odds, &lit) } else { Vec::new() };
        let seeds = Vec::from_iter(panes.into_iter().map(|place| pixel_at(place, snapshot.size)));
        Ok(Detection { picture, outline: outline::trace(snapshot, &odds, &seeds), odds, lit })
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

/// The thumbnail's rows and columns, in order.
fn places() -> impl Iterator<Item = (usize, usize)> {
    iproduct!(0..SIZE[1], 0..SIZE[0])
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

impl Detection {
    /// The places where `test` holds of their log odds, of whether they are in the outline, and of
    /// whether they are in `other`.
    pub(super) fn places(&self, other: &Bitmap, test: impl Fn(f32, bool, bool) -> bool) -> Bitmap {
        let size = self.outline.size();
        let columns = Vec::from_iter((0..SIZE[0]).map(|x| pixel_at([x, 0], size)[0]));
        let mut passed = Bitmap::new(SIZE);
        for (y, odds) in self.odds.chunks(SIZE[0]).enumerate() {
            let row = pixel_at([0, y], size)[1];
            for (x, (&odds, &column)) in odds.iter().zip(&columns).enumerate() {
                passed.set_run(
                    x,
                    y,
                    test(odds, self.outline.get([column, row]), other.get([column, row])).into(),
                );
            }
        }
        passed
    }

    /// Whether the network hesitated over the kind of picture, or over much of what it shows.
    pub(super) fn is_doubtful(&self) -> bool {
        let lit = |test: fn(&f32) -> bool| where_in(&self.odds, test).eroded(1).and(&self.lit).count();
        self.picture.abs() < 1.0
            || self.picture < 0.0 && 10 * lit(|odds| odds.abs() < SURE) > lit(|&odds| odds > 0.0)
    }
}
