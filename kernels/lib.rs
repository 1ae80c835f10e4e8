//! The CUDA kernels, as the PTX that `scripts/build_ptx.py` builds from the sources beside this file.
//!
//! The PTX is committed and embedded, because a host with only a driver cannot compile CUDA C++.

/// The compiled form of one `.cu` file.
pub struct Module {
    /// The file's name, without its extension.
    pub name: &'static str,
    /// For compute capability 7.0. The driver compiles it for the card on first use.
    pub ptx: &'static str,
    /// The same kernels, but taking an array with a job for each layer of the grid.
    pub many_jobs: Option<&'static str>,
}

macro_rules! modules {
    ($($module:ident = $name:literal $(and $folder:literal)?,)*) => {$(
        #[doc = concat!("The kernels of `", $name, ".cu`.")]
        pub static $module: Module = Module {
            name: $name,
            ptx: include_str!(concat!("ptx/", $name, ".ptx")),
            many_jobs: [$(include_str!(concat!("ptx/", $folder, "/", $name, ".ptx")))?].first().copied(),
        };
    )*};
}

modules! {
    COPY = "copy",
    DCT = "dct",
    DETAIL = "detail" and "many",
    EDGES = "edges",
    GRID = "grid" and "many",
    GROW = "grow",
    HOUGH = "hough",
    LOCAL_NOISE = "local_noise" and "many",
    LUMA = "luma",
    MARKS = "marks",
    MIRROR = "mirror",
    NETWORK = "network" and "many",
    NLM = "nlm",
    NOISE = "noise",
    PHANTOM = "phantom",
    PIXELWISE = "pixelwise",
    SPECKLE = "speckle" and "many",
    SURFACE = "surface",
    TEMPORAL = "temporal",
    TV = "tv" and "many",
    TV_APPROXIMATE = "tv_approximate" and "many",
    TV_SCALE = "tv_scale" and "many",
    WINDOW = "window",
}
