// Total-variation smoothing: all iterations in one cooperative launch, with one barrier each.
//
// A warp works on a tile of 30 quads by ROWS rows. Its first and last lane hold the quads on either
// side, so that neighbours in a row always meet by shuffle.
#include "tv_scheme.cuh"

// These mirror src/stage/tv/flow/cuda.rs.
constexpr int TILE_QUADS = 30, MARGIN_ROWS = 2, STREAMED_ROWS = 8, TALLIES = 1002;

struct Job {
    Plane plane;
    Quad* scratch;      // two planes of whole tiles, with a margin all round
    u64* tallies;       // zero at the launch
    u64* next_tallies;  // cleared here for the next launch
    int columns, tiles;
    int scratch_pitch, scratch_size;  // in quads
    int iterations;
    float sigma;

    __device__ void clear_next_tallies() const {
        if (blockIdx.x == 0)
            for (int i = threadIdx.x; i < TALLIES; i += blockDim.x) next_tallies[i] = 0;
    }
};

// One thread's place in a tile.
struct Place {
    int quad, y;
    bool owner;  // false in the two lanes that hold a neighbouring tile's pixels

    __device__ Place(const Job& job, int tile, int rows) {
        const int lane = threadIdx.x & 31;
        quad = tile % job.columns * TILE_QUADS + lane - 1;
        y = tile / job.columns * rows;
        owner = lane >= 1 && lane <= TILE_QUADS;
    }
    __device__ Quad* in_scratch(const Job& job, int parity) const {
        return job.scratch + (u64)(parity & 1) * job.scratch_size + (y + MARGIN_ROWS) * job.scratch_pitch + quad + 1;
    }
};

__device__ inline int warp_in_grid() { return (blockIdx.x * blockDim.x + threadIdx.x) >> 5; }

// For frames that fit in the card's registers: each warp keeps its one tile, and a ring of pixels
// around it, from the first iteration to the last. Tiles trade the excess along their borders at
// the barrier that sums lambda. Each then advances the ring itself, which saves a second barrier.
template <int ROWS> __device__ void resident(const Job& job) {
    extern __shared__ Quad inputs[];
    Quad* f = inputs + (threadIdx.x >> 5) * 32 * (ROWS + 2) + (threadIdx.x & 31);  // row r is f[32 * r]
    const bool busy = warp_in_grid() < job.tiles;
    const Place at(job, warp_in_grid(), ROWS);
    const bool on_side = (threadIdx.x & 31) == 1 || (threadIdx.x & 31) == TILE_QUADS;
    Links links = Links::of<ROWS + 2>(job.plane, at.quad, at.y - 1);

    Quad u[ROWS + 2], excess[ROWS + 2];
    load_intensity(job.plane, at.quad, at.y - 1, u);
    float census[2] = {};
#pragma unroll
    for (int row = 0; row < ROWS + 2; row++) {
        f[32 * row] = u[row];
        if (at.owner && row >= 1 && row <= ROWS) count_lit(u[row], links.inside >> 4 * row, census);
    }
    job.clear_next_tallies();
    grid_sum(census, job.tallies);
    if (census[0] == 0) return;
    const Scheme scheme(job.sigma, census);

    for (int iteration = 0; iteration < job.iterations; iteration++) {
        Quad* borders = at.in_scratch(job, iteration) - job.scratch_pitch;
        float sum[1] = {};
        // Keeps the compiler from unpacking every link into a register of its own before the loop.
        asm volatile("" : "+l"(links.right), "+l"(links.down));
        if (busy) {
            scheme.curvature(u, links, [&](int row, const Quad& k) {
                const Quad input = f[32 * row];
                excess[row] = scheme.excess(u[row], input, k);
                if (row == 1 || row == ROWS ? at.owner : on_side) borders[row * job.scratch_pitch] = excess[row];
                sum[0] = Scheme::add_lambda_terms(sum[0], u[row], input, k);
            });
        }
        if (!at.owner) sum[0] = 0;
        grid_sum(sum, job.tallies + 2 + iteration);
        if (!busy) continue;
#pragma unroll
        for (int row = 0; row < ROWS + 2; row++)
            if (row == 0 || row == ROWS + 1 || !at.owner) excess[row] = borders[row * job.scratch_pitch];
        const float pull = scheme.pull(sum[0]);
#pragma unroll
        for (int row = 0; row < ROWS + 2; row++) u[row] = Scheme::advance(u[row], f[32 * row], excess[row], pull);
    }
#pragma unroll
    for (int row = 1; row <= ROWS; row++)
        if (at.owner) store_intensity(job.plane, at.quad, at.y + row - 1, u[row]);
}

// Advances one tile from scratch memory. RING is the number of extra rows advanced on either side.
template <int RING>
__device__ Links advance_tile(const Job& job, const Scheme& scheme, const Place& at, int iteration, float pull,
                              Quad (&f)[STREAMED_ROWS + 2 * RING], Quad (&next)[STREAMED_ROWS + 2 * RING]) {
    constexpr int ROWS = STREAMED_ROWS + 2 * RING + 2;
    const Quad* source = at.in_scratch(job, iteration) - (RING + 1) * job.scratch_pitch;
    Quad u[ROWS];
#pragma unroll
    for (int row = 0; row < ROWS; row++) u[row] = source[row * job.scratch_pitch];
    load_intensity(job.plane, at.quad, at.y - RING, f);
    const Links links = Links::of<ROWS>(job.plane, at.quad, at.y - RING - 1);
    scheme.curvature(u, links, [&](int row, const Quad& k) {
        next[row - 1] = Scheme::advance(u[row], f[row - 1], scheme.excess(u[row], f[row - 1], k), pull);
    });
    return links.without_first_row();
}

// For any frame on any card: warps walk over the tiles, and u lives in memory. Bytes are the limit
// here, so the curvature is computed twice, for the step and for the next lambda, and never stored.
__device__ void streamed(const Job& job) {
    constexpr int ROWS = STREAMED_ROWS;
    const int warps = gridDim.x * blockDim.x >> 5;

    float census[2] = {};
    for (int tile = warp_in_grid(); tile < job.tiles; tile += warps) {
        const Place at(job, tile, ROWS);
        if (!at.owner) continue;
        Quad f[ROWS];
        load_intensity(job.plane, at.quad, at.y, f);
#pragma unroll
        for (int row = 0; row < ROWS; row++) {
            at.in_scratch(job, 0)[row * job.scratch_pitch] = f[row];
            count_lit(f[row], job.plane.inside(at.quad, at.y + row), census);
        }
    }
    job.clear_next_tallies();
    grid_sum(census, job.tallies);
    if (census[0] == 0) return;
    const Scheme scheme(job.sigma, census);

    float pull = 0;  // every term of the first sum has the factor u - f = 0
    int iteration = 0;
    for (; iteration < job.iterations - 1; iteration++) {
        float sum[1] = {};
        for (int tile = warp_in_grid(); tile < job.tiles; tile += warps) {
            // Each pass starts where the last one ended, on what the cache still holds.
            const Place at(job, iteration & 1 ? tile : job.tiles - 1 - tile, ROWS);
            Quad f[ROWS + 2], u[ROWS + 2];
            const Links links = advance_tile<1>(job, scheme, at, iteration, pull, f, u);
            Quad* target = at.in_scratch(job, iteration + 1);
            float share = 0;
            scheme.curvature(u, links, [&](int row, const Quad& k) {
                if (at.owner) target[(row - 1) * job.scratch_pitch] = u[row];
                share = Scheme::add_lambda_terms(share, u[row], f[row], k);
            });
            if (at.owner) sum[0] += share;
        }
        grid_sum(sum, job.tallies + 2 + iteration);
        pull = scheme.pull(sum[0]);
    }
    for (int tile = warp_in_grid(); tile < job.tiles; tile += warps) {
        const Place at(job, iteration & 1 ? tile : job.tiles - 1 - tile, ROWS);
        Quad f[ROWS], u[ROWS];
        advance_tile<0>(job, scheme, at, iteration, pull, f, u);
#pragma unroll
        for (int row = 0; row < ROWS; row++)
            if (at.owner) store_intensity(job.plane, at.quad, at.y + row, u[row]);
    }
}

#define ENTRY extern "C" __global__ void __launch_bounds__(512, 1)
ENTRY tv_resident_2(const Job job) { resident<2>(job); }
ENTRY tv_resident_4(const Job job) { resident<4>(job); }
ENTRY tv_resident_6(const Job job) { resident<6>(job); }
ENTRY tv_resident_9(const Job job) { resident<9>(job); }
ENTRY tv_streamed(const Job job) { streamed(job); }
