// A launch of the TV flow, and each thread's share of the plane.
//
// A warp works on a tile 30 quads wide. Its first and last lane hold the quads on either side, so
// that neighbours in a row always meet by shuffle.
#pragma once
#include "grid_sum.cuh"
#include "tv_scheme.cuh"

// These mirror crates/engine/src/stages/tv/flow/cuda.rs.
constexpr int TILE_QUADS = 30, MARGIN_ROWS = 3, TALLIES = 1002;

struct Job {
    Plane plane;
    // Two planes that take turns. Each column of tiles lies apart, in rows of 32 quads, with a margin
    // above and below. So a thread's rows are a constant step apart, and need no address of their own.
    Quad* scratch;
    u64* tallies;       // zero at the launch
    u64* next_tallies;  // cleared here for the next launch
    int columns, tiles;
    int tile_rows;
    int shared_rows;   // how many rows of each tile lie in shared memory
    int scratch_rows;  // in each column, with its margins
    int iterations;
    float sigma;

    // Sums `census` over the grid. False if the frame is black.
    __device__ bool take_census(float (&census)[2]) const {
        if (blockIdx.x == 0)
            for (int i = threadIdx.x; i < TALLIES; i += blockDim.x) next_tallies[i] = 0;
        grid_sum(census, tallies);
        return census[0] > 0;
    }
    __device__ u64* tally(int iteration) const { return tallies + 2 + iteration; }
};

__device__ inline int lane() { return threadIdx.x & 31; }
__device__ inline int warp_in_grid() { return thread_x() >> 5; }

// One thread's quads in a tile, by row from the tile's top. Fetching is apart from using, so that a
// caller can let loads overlap each other and its arithmetic.
struct Tile {
    const Job& job;
    int y;
    bool owner;      // false in the two lanes that hold a neighbouring tile's pixels
    bool borrower;   // true in those two, where there is such a tile
    int quad;        // the nearest in the frame
    u32 in_frame;    // a bit for each pixel that is within the frame's width
    u32 in_scratch;  // row 0's place in the first plane

    __device__ Tile(const Job& job, int index) : job(job) {
        const int column = index % job.columns, side = (lane() == 31) - (lane() == 0);
        const int wanted = column * TILE_QUADS + lane() - 1;
        y = index / job.columns * job.tile_rows;
        owner = index < job.tiles && side == 0;
        borrower = index < job.tiles && side != 0 && (u32)(column + side) < job.columns;
        quad = min(max(wanted, 0), job.plane.quads() - 1);
        in_frame = quad == wanted ? 15u >> max(4 * quad + 4 - job.plane.width, 0) : 0;
        const int moved = borrower ? side : 0;
        in_scratch = ((column + moved) * job.scratch_rows + MARGIN_ROWS + y) * 32 + lane() - moved * TILE_QUADS;
    }

    // Row r is at [32 * r].
    __device__ Quad* scratch(int iteration) const {
        return job.scratch + (in_scratch + (iteration & 1) * job.columns * job.scratch_rows * 32);
    }

    // The nearest row stands in for one that is beyond the frame.
    __device__ int at(int row) const { return min(max(y + row, 0), job.plane.height - 1) * job.plane.quads() + quad; }

    __device__ u32 fetch_mask(int row) const { return job.plane.mask ? ((const u32*)job.plane.mask)[at(row)] : 0x01010101; }
    // As `Plane::inside`.
    __device__ u32 inside(u32 mask, int row) const {
        return (u32)(y + row) < job.plane.height ? Plane::bits(mask) & in_frame : 0;
    }
    __device__ u32 inside(int row) const { return inside(fetch_mask(row), row); }

    // `Samples` is a Quad of grey levels, or four bytes in a u32, whichever the plane holds.
    template <class Samples> __device__ Samples fetch(int row) const { return ((const Samples*)job.plane.data)[at(row)]; }

    __device__ Quad intensity(Quad grey) const {
#pragma unroll
        for (int i = 0; i < 4; i++) grey[i] = grey[i] * UNIT + UNIT;
        return grey;
    }
    __device__ Quad intensity(u32 bytes) const {
        const Scale& scale = job.plane.scale;
        Quad f;
#pragma unroll
        for (int i = 0; i < 4; i++)
            f[i] = fmaxf(__saturatef((whole(bytes, i) - (WHOLE + scale.black)) * (scale.gain * UNIT) + UNIT), UNIT);
        return f;
    }

    // Writes intensities `u` over the samples that gave `f`.
    __device__ void store(int row, Quad u, const Quad& f, const Quad& grey) const {
#pragma unroll
        for (int i = 0; i < 4; i++) u[i] = u[i] * 256 - 1;
        if (holds(row)) ((Quad*)job.plane.data)[at(row)] = u;
    }
    __device__ void store(int row, const Quad& u, const Quad& f, u32 bytes) const {
        const Scale& scale = job.plane.scale;
        u32 moved[4];
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const float sample = fmaf(u[i] - f[i], scale.step * 256, whole(bytes, i));
            moved[i] = __float_as_uint(fminf(fmaxf(sample, WHOLE), WHOLE + scale.largest));
        }
        bytes = __byte_perm(__byte_perm(moved[0], moved[1], 0x40), __byte_perm(moved[2], moved[3], 0x40), 0x5410);
        if (holds(row)) ((u32*)job.plane.data)[at(row)] = bytes;
    }

private:
    // Near this value floats are whole numbers, and a sample is their lowest byte: nothing needs converting.
    static constexpr float WHOLE = 12582912.f;
    static __device__ float whole(u32 bytes, int i) {
        return __uint_as_float(__byte_perm(bytes, __float_as_uint(WHOLE), 0x7650 + i));
    }
    __device__ bool holds(int row) const { return owner && in_frame && y + row < job.plane.height; }
};
