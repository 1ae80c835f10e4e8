//! The edges on CUDA.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use despeckle_kernels as kernels;

use super::{ARCTANGENTS, Crest, Point, Settings};
use crate::device::cuda::{Buffer, DevicePlane, Gpu, Kernel, Launch, Readback, TILE};
use crate::error::Result;
use crate::frame::Bitmap;
use crate::ops::window::cuda::{DeviceTaps, overlapping};
use crate::scene::Area;

// These mirror `kernels/edges.cu` and `kernels/edges.cuh`.
const CREST_ROWS: usize = 6;
const LINK_ROWS: usize = 32;

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct DeviceEdges {
    levels: u64,
    weak: u64,
    strong: u64,
    size: [u32; 2],
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct DevicePoints {
    list: u64,
    count: u64,
}

#[repr(C)]
struct Blur(DeviceEdges, DevicePlane, DeviceTaps);
#[repr(C)]
struct Crests(DeviceEdges, [f32; 2]);
#[derive(Clone, Copy)]
#[repr(C)]
struct KeepOff(DeviceEdges, u64, u64, u32);
#[repr(C)]
struct Link(DeviceEdges, u64);
#[repr(C)]
struct Draw(DeviceEdges, DevicePlane);
#[repr(C)]
struct List(DeviceEdges, DevicePoints, u32, [u8; 68]);

struct Functions {
    blur: Kernel,
    crests: Kernel,
    keep_off: [Kernel; 2],
    link: Kernel,
    list: Kernel,
    draw: Kernel,
    multiprocessors: usize,
}

#[derive(Default)]
pub struct Edges {
    /// Loaded when a chain first has a use for edges.
    functions: Option<Functions>,
    levels: Buffer,
    /// Weak, strong, and one to work in.
    bitmaps: Buffer,
    tallies: Buffer,
    list: Buffer,
    count: Buffer,
    /// Of the present frame.
    found: Option<DeviceEdges>,
    points: Option<DevicePoints>,
    readback: Readback,
    bitmap: Bitmap,
}

impl DevicePoints {
    pub fn upload(
        stream: &Arc<CudaStream>,
        points: &[Point],
        [list, count]: &mut [Buffer; 2],
    ) -> Result<Self> {
        let count = count.upload(stream, &(points.len() as u32).to_ne_bytes())?;
        Ok(Self { list: list.upload(stream, bytemuck::cast_slice(points))?, count })
    }
}

impl DeviceEdges {
    /// The bitmaps' size in words.
    fn words(self) -> [usize; 2] {
        [self.size[0].div_ceil(64) as usize, self.size[1] as usize]
    }

    fn bitmap_bytes(self) -> usize {
        self.words().iter().product::<usize>() * size_of::<u64>()
    }
}

impl Edges {
    /// Before each frame whose chain works on edges.
    pub fn prepare(&mut self, gpu: &Gpu) -> Result<()> {
        if self.functions.is_none() {
            let function = |name: &str| gpu.function(&kernels::EDGES, &format!("edges_{name}"));
            self.functions = Some(Functions {
                blur: function("blur")?,
                crests: function("crests")?,
                keep_off: [function("near_outside")?, function("keep_off")?],
                link: function("link")?,
                list: function("list")?,
                draw: function("draw")?,
                multiprocessors: gpu.multiprocessors,
            });
        }
        (self.found, self.points) = (None, None);
        Ok(())
    }

    fn functions(&self) -> &Functions {
        self.functions.as_ref().expect("the edges were prepared")
    }

    pub fn find(&mut self, stream: &Arc<CudaStream>, settings: Settings, plane: DevicePlane) -> Result<()> {
        let edges = self.classify(stream, settings, plane)?;
        if settings.squares[0] == settings.squares[1] {
            return Ok(());
        }
        let (tallies, functions) = (self.tallies.zeroed(stream, 3 * size_of::<u64>())?, self.functions());
        let tiles = edges.words()[0] * edges.words()[1].div_ceil(LINK_ROWS);
        let warps = tiles.div_ceil(functions.multiprocessors).min(32);
        let launch = Launch::new([tiles.div_ceil(warps).min(functions.multiprocessors), 1], [32 * warps, 1]);
        // SAFETY: `Link` is the kernel's argument.
        unsafe { launch.queue_together(stream, &functions.link, Link(edges, tallies)) }
    }

    /// All but the hysteresis, for one strip of a picture. It waits for the stream.
    pub fn crests(
        &mut self,
        stream: &Arc<CudaStream>,
        settings: Settings,
        plane: DevicePlane,
        area: &Area,
    ) -> Result<Vec<Crest>> {
        let edges = self.classify(stream, settings, plane)?;
        self.fetch(stream)?;
        stream.synchronize()?;
        self.found();
        self.found = Some(DeviceEdges { strong: edges.weak, ..edges });
        let points = self.list(stream, area.row_step)?;
        // SAFETY: the list holds as many as its count says, and each wait follows its copy.
        unsafe {
            self.readback.queue(stream, points.count, size_of::<u32>())?;
            stream.synchronize()?;
            self.readback.queue(
                stream,
                points.list,
                self.readback.get::<u32>()[0] as usize * size_of::<Point>(),
            )?;
            stream.synchronize()?;
        }
        Ok(self
            .readback
            .get()
            .iter()
            .map(|&point: &Point| (point, self.bitmap.get(point.place(area.row_step))))
            .collect())
    }

    fn classify(
        &mut self,
        stream: &Arc<CudaStream>,
        settings: Settings,
        plane: DevicePlane,
    ) -> Result<DeviceEdges> {
        let [quads, height] = plane.quads();
        let mut edges = DeviceEdges { size: [plane.width, plane.height], ..DeviceEdges::default() };
        // No stage changes a plane of bytes once edges have been found in it.
        let as_they_are = plane.grey_bytes().filter(|_| settings.blur.reach == 0);
        edges.levels = as_they_are.map_or_else(|| self.levels.reserve(stream, 4 * quads * height), Ok)?;
        edges.weak = self.bitmaps.reserve(stream, 3 * edges.bitmap_bytes())?;
        edges.strong = edges.weak + edges.bitmap_bytes() as u64;
        let (functions, tiles) =
            (self.functions(), [(16 * edges.words()[0]).div_ceil(30), height.div_ceil(TILE[1] * CREST_ROWS)]);
        let keep_off = KeepOff(
            edges,
            plane.mask,
            edges.strong + edges.bitmap_bytes() as u64,
            settings.keep_off() as u32,
        );
        // SAFETY: each job is its kernel's argument, and the buffers were just given their sizes.
        unsafe {
            if as_they_are.is_none() {
                overlapping(plane, settings.blur.reach).queue(
                    stream,
                    &functions.blur,
                    Blur(edges, plane, settings.blur.for_device()),
                )?;
            }
            Launch::new(tiles, TILE).queue(stream, &functions.crests, Crests(edges, settings.squares))?;
            for kernel in functions.keep_off.iter().filter(|_| plane.mask != 0) {
                Launch::over(edges.words()).queue(stream, kernel, keep_off)?;
            }
        }
        (self.found, self.points) = (Some(edges), None);
        Ok(edges)
    }

    /// The edges' pixels. If no stage has found edges, it does with the usual settings.
    pub(crate) fn points(
        &mut self,
        stream: &Arc<CudaStream>,
        plane: DevicePlane,
        area: &Area,
    ) -> Result<DevicePoints> {
        if self.found.is_none() {
            self.find(stream, Settings::usual(), plane)?;
        }
        self.list(stream, area.row_step)
    }

    fn list(&mut self, stream: &Arc<CudaStream>, row_step: usize) -> Result<DevicePoints> {
        if let Some(points) = self.points {
            return Ok(points);
        }
        let edges = self.found.unwrap_or_default();
        let ([words, height], pixels) = (edges.words(), edges.size[0] as usize * edges.size[1] as usize);
        let points = DevicePoints {
            list: self.list.reserve(stream, pixels * size_of::<Point>())?,
            count: self.count.zeroed(stream, size_of::<u32>())?,
        };
        let job = List(edges, points, row_step as u32, std::array::from_fn(|at| ARCTANGENTS[at.min(64)]));
        // SAFETY: `List` is the kernel's argument, and there is room for every pixel.
        unsafe { Launch::over([4 * words, height]).queue(stream, &self.functions().list, job) }?;
        Ok(*self.points.insert(points))
    }

    /// Makes the edges white. The host would have to bring the whole frame into its cache for that.
    pub fn draw(&self, stream: &CudaStream, plane: DevicePlane) -> Result<()> {
        let Some(edges) = self.found else { return Ok(()) };
        // SAFETY: `Draw` is the kernel's argument, and the edges were found in a plane of this size.
        unsafe { Launch::over(plane.quads()).queue(stream, &self.functions().draw, Draw(edges, plane)) }
    }

    /// Queues the copy that [`Edges::found`] reads.
    pub fn fetch(&mut self, stream: &CudaStream) -> Result<()> {
        let Some(edges) = self.found else { return Ok(()) };
        // SAFETY: the bitmap has that size, and a frame's stream is waited for before its findings are read.
        unsafe { self.readback.queue(stream, edges.strong, edges.bitmap_bytes()) }
    }

    /// Once the frame is done.
    pub fn found(&mut self) -> Option<&Bitmap> {
        self.bitmap
            .reset(self.found?.size.map(|side| side as usize))
            .words
            .copy_from_slice(self.readback.get());
        Some(&self.bitmap)
    }
}
