//! The CUDA kernels, as the PTX that `scripts/build_ptx.py` builds from the sources beside this file.
//!
//! The PTX is committed and embedded, because a host with only a driver cannot compile CUDA C++.

/// The compiled form of one `.cu` file.
pub struct Module {
    /// The file's name, without its extension.
    pub name: &'static str,
    /// For compute capability 7.0. The driver compiles it for the card on first use.
    pub ptx: &'static str,
}

macro_rules! modules {
    ($($module:ident = $name:literal,)*) => {$(
        #[doc = concat!("The kernels of `", $name, ".cu`.")]
        pub static $module: Module = Module { name: $name, ptx: include_str!(concat!("ptx/", $name, ".ptx")) };
    )*};
}

modules! {
    DCT = "dct",
    DETAIL = "detail",
    EDGES = "edges",
    GRID = "grid",
    GROW = "grow",
    HOUGH = "hough",
    LOCAL_NOISE = "local_noise",
    LUMA = "luma",
    MARKS = "marks",
    MIRROR = "mirror",
    NETWORK = "network",
    NLM = "nlm",
    PHANTOM = "phantom",
    PIXELWISE = "pixelwise",
    SPECKLE = "speckle",
    SURFACE = "surface",
    TEMPORAL = "temporal",
    TV = "tv",
    TV_SCALE = "tv_scale",
    WINDOW = "window",
}
