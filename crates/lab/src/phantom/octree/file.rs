//! The octree's file, which `docs/phantom.md` describes: a run of checked blocks, of which the
//! first is the header, the second a comment, and each of the rest a layer.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::{Grid, Voxel};

pub const EXTENSION: &str = "octree";
const MAGIC: &[u8; 8] = b"DSPKOCT\n";
const VERSION: u32 = 1;
const LONGEST_COMMENT: u64 = 4096;

// Words go to and from the file as they lie in memory.
const _: () = assert!(cfg!(target_endian = "little"));

#[derive(Clone)]
pub struct Contents {
    pub grid: Grid,
    /// Those that the file can give.
    pub slices: Range<usize>,
    /// The version and the settings that made it.
    pub comment: String,
}

/// After this, each layer that holds any of the slices must be written, in order.
pub fn write_head(file: &mut impl Write, contents: &Contents) -> io::Result<()> {
    let Contents { grid: Grid { size: [x, y, z], voxel }, slices, comment } = contents;
    let nanometres = (1000.0 * voxel.micrometres()) as usize;
    file.write_all(MAGIC)?;
    file.write_all(&VERSION.to_le_bytes())?;
    write_words(file, &[*x, *y, *z, nanometres, slices.start, slices.end].map(|number| number as u32))?;
    write_block(file, comment.as_bytes())
}

pub fn write_words(file: &mut impl Write, words: &[u32]) -> io::Result<()> {
    write_block(file, bytemuck::cast_slice(words))
}

fn write_block(file: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    file.write_all(&u32::try_from(bytes.len()).map_err(io::Error::other)?.to_le_bytes())?;
    file.write_all(&checksum(bytes).to_le_bytes())?;
    file.write_all(bytes)
}

fn checksum(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

/// Whether a file starts as an octree's does.
pub fn recognises(path: &Path) -> bool {
    let mut head = [0; MAGIC.len()];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut head)).is_ok()
        && head == *MAGIC
}

/// Where a block's bytes are.
#[derive(Clone, Copy)]
struct Block {
    start: u64,
    len: u64,
    checksum: u32,
}

struct Blocks {
    file: BufReader<File>,
    len: u64,
}

impl Blocks {
    fn word(&mut self) -> Result<u32> {
        let mut bytes = [0; 4];
        ensure!(self.file.stream_position()? + 4 <= self.len, "it is cut short");
        self.file.read_exact(&mut bytes)?;
        Ok(u32::from_le_bytes(bytes))
    }

    /// Passes over the next block, which can have `most` bytes.
    fn pass(&mut self, most: u64) -> Result<Block> {
        let (len, checksum) = (u64::from(self.word()?), self.word()?);
        let start = self.file.stream_position()?;
        ensure!(len <= most, "it is damaged: a block of {len} bytes is too long");
        ensure!(start + len <= self.len, "it is cut short");
        self.file.seek_relative(len as i64)?;
        Ok(Block { start, len, checksum })
    }

    fn read<T: bytemuck::Pod>(&mut self, block: Block, values: &mut Vec<T>) -> Result<()> {
        let count = block.len as usize / size_of::<T>();
        values.clear();
        values.try_reserve_exact(count)?;
        values.resize(count, T::zeroed());
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(values);
        self.file.seek(io::SeekFrom::Start(block.start))?;
        self.file.read_exact(bytes)?;
        // No mutation would get past the checksum.
        let is_sound =
            bytes.len() as u64 == block.len && (cfg!(fuzzing) || checksum(bytes) == block.checksum);
        ensure!(is_sound, "it is damaged: a checksum is wrong");
        Ok(())
    }

    fn next<T: bytemuck::Pod>(&mut self, most: u64) -> Result<Vec<T>> {
        let (block, mut values) = (self.pass(most)?, Vec::new());
        self.read(block, &mut values).map(|()| values)
    }
}

pub struct Reader {
    pub contents: Contents,
    blocks: Blocks,
    layers: Vec<Block>,
}

impl Reader {
    /// Finds every layer, so that a file that is cut short is refused before any work is done.
    pub fn open(path: &Path) -> Result<Self> {
        let len = path.metadata()?.len();
        ensure!(recognises(path), "it is not a phantom's octree");
        let mut blocks = Blocks { file: BufReader::new(File::open(path)?), len };
        blocks.file.seek_relative(MAGIC.len() as i64)?;
        let version = blocks.word()?;
        ensure!(version == VERSION, "it is an octree of version {version}, and only {VERSION} is known");
        let &[x, y, z, nanometres, start, end] = blocks.next::<u32>(24)?.as_slice() else {
            bail!("it is damaged: its header is too short");
        };
        let voxel = Voxel::from_micrometres(f64::from(nanometres) / 1000.0).map_err(|why| anyhow!(why))?;
        let fits = |side| side > 0 && f64::from(side) * voxel.millimetres() <= Grid::LONGEST_MM;
        ensure!([x, y, z].into_iter().all(fits), "its size, {x}x{y}x{z}, is impossible");
        ensure!(start < end && end <= z, "its slices, {start}..{end}, are impossible");
        let grid = Grid { size: [x, y, z].map(|side| side as usize), voxel };
        let comment = String::from_utf8_lossy(&blocks.next(LONGEST_COMMENT)?).replace(char::is_control, " ");
        let slices = start as usize..end as usize;

        // A full tree has a word for every seven voxels.
        let most = 4 * (grid.root_count() * grid.side().pow(3) / 7) as u64;
        let layers = grid.layers(&slices).map(|_| blocks.pass(most)).collect::<Result<_>>()?;
        ensure!(blocks.file.stream_position()? == len, "it is damaged: it goes on after its last layer");
        Ok(Self { contents: Contents { grid, slices, comment }, blocks, layers })
    }

    /// Replaces `words` with those of layer `index`.
    pub fn read(&mut self, index: usize, words: &mut Vec<u32>) -> Result<()> {
        let first = self.contents.grid.layers(&self.contents.slices).start;
        let block = index.checked_sub(first).and_then(|at| self.layers.get(at));
        self.blocks.read(*block.with_context(|| format!("it has no layer {index}"))?, words)
    }
}
