// The TV flow for any frame on any card.
//
// Each warp rolls down one tall tile in each iteration, with only a few rows in its registers. There is
// room for u alone, so the curvature is computed twice: for the step, and for the next lambda.
#pragma once
#include "tv_tile.cuh"

// A tile's u. What no neighbour reads stays in shared memory, as far as there is room.
struct Stored {
    static constexpr int INNER_QUADS = TILE_QUADS - 2, RING = 2;
    const Quad* last;
    Quad *next, *shared;
    const u32 shared_rows;
    const bool owner;

    // Reads what the pass before `iteration` wrote. Pass -1 only writes.
    __device__ Stored(const Tile& tile, int iteration)
        : last(tile.scratch(iteration)),
          next(tile.scratch(iteration + 1)),
          shared_rows((u32)(lane() - 2) < INNER_QUADS ? tile.job.shared_rows : 0),
          owner(tile.owner) {
        extern __shared__ Quad shared_quads[];
        // The first quad is never written. A lane with no rows there reads it, and drops it.
        shared = shared_quads + (shared_rows ? 1 + (threadIdx.x >> 5) * INNER_QUADS * shared_rows + lane() - 2 : 0);
    }

    // Two loads into one register wait for each other, so the quick one comes first, and always.
    __device__ Quad get(int row) const {
        const bool is_shared = row - RING < shared_rows;
        Quad u = shared[is_shared ? (row - RING) * INNER_QUADS : 0];
        if (!is_shared) u = last[32 * row];
        return u;
    }
    __device__ void set(int row, const Quad& u) const {
        const bool is_shared = row - RING < shared_rows;
        if (is_shared) shared[(row - RING) * INNER_QUADS] = u;
        if (!is_shared & owner) next[32 * row] = u;
    }
};

// Takes one step. The LAST goes to the plane. Any other returns the tile's share of the next lambda's sum,
// for which it also advances the row above the tile and the row below.
template <class Samples, bool LAST> __device__ float sweep(const Tile& tile, const Scheme& scheme, int iteration, float pull) {
    constexpr int TOP = LAST ? 0 : -1;
    const Stored stored(tile, iteration);
    // Each load is issued a row before it is needed.
    Quad u = stored.get(TOP), below = stored.get(TOP + 1);
    Samples samples = tile.fetch<Samples>(TOP);
    u32 inside = tile.inside(TOP), mask_below = tile.fetch_mask(TOP + 1);
    Scheme::Above above, above_advanced = {};
    scheme.curvature<true>(above, stored.get(TOP - 1), u, links_of(tile.inside(TOP - 1), inside));

    struct {
        Quad advanced, f;
        u32 links;
    } previous = {};
    float sum = 0;
#pragma unroll(LAST ? 1 : 2)
    for (int row = TOP; row < tile.job.tile_rows - TOP; row++) {
        const Samples own = samples;
        const Quad f = tile.intensity(own), coming = stored.get(row + 2);
        const u32 inside_below = tile.inside(mask_below, row + 1);
        u32 links = links_of(inside, inside_below);
        asm("" : "+r"(links));  // as one word, the bits are unpacked by one instruction
        samples = tile.fetch<Samples>(row + 1), mask_below = tile.fetch_mask(row + 2);
        const Quad advanced = Scheme::advance(u, f, scheme.excess(u, f, scheme.curvature(above, u, below, links)), pull);
        if (LAST) {
            tile.store(row, advanced, f, own);
        } else {
            const Quad k = scheme.curvature(above_advanced, previous.advanced, advanced, previous.links);
            const float with_row = Scheme::add_lambda_terms(sum, previous.advanced, previous.f, k);
            if (row > 0) stored.set(row - 1, previous.advanced), sum = with_row;
        }
        u = below, below = coming, inside = inside_below, previous = {advanced, f, links};
    }
    return tile.owner ? sum : 0;
}

template <class Samples> __device__ void streamed(const Job& job) {
    // Only a frame with more columns of tiles than the card has warps gives a warp several.
    auto each_tile = [&](auto work) {
        // The shuffle shows the compiler that a warp's lanes stay together.
        const int first = __shfl_sync(WHOLE_WARP, warp_in_grid(), 0), warps = gridDim.x * blockDim.x >> 5;
        for (int index = first; index < job.tiles; index += warps) work(Tile(job, index));
    };
    float census[2] = {};
    each_tile([&](const Tile& tile) {
        const Stored stored(tile, -1);
#pragma unroll 4
        for (int row = 0; row < job.tile_rows; row++) {
            const Quad f = tile.intensity(tile.fetch<Samples>(row));
            stored.set(row, f);
            count_lit(f, tile.owner ? tile.inside(row) : 0, census);
        }
    });
    if (!job.take_census(census)) return;
    const Scheme scheme(job.sigma, census);

    float pull = 0;  // every term of the first sum has the factor u - f = 0
    const int last = job.iterations - 1;
    for (int iteration = 0; iteration < last; iteration++) {
        float sum[1] = {};
        each_tile([&](const Tile& tile) { sum[0] += sweep<Samples, false>(tile, scheme, iteration, pull); });
        grid_sum(sum, job.tally(iteration));
        pull = scheme.pull(sum[0]);
    }
    each_tile([&](const Tile& tile) { sweep<Samples, true>(tile, scheme, last, pull); });
}
