// All the layers of any of the networks, in one launch. crates/engine/src/network/reference.rs defines them.
//
// The tiles of all layers are numbered in order, and blocks draw those numbers. A tile waits only for tiles with
// lower numbers, which running blocks have drawn. So the blocks need not all be on the card at once.
// also: MANY_JOBS
#include "network_input.cuh"
#include "network_sums.cuh"

constexpr int MOST_LAYERS = 21;   // mirrors crates/engine/src/network/mod.rs
constexpr int COUNT_STRIDE = 32;  // mirrors crates/engine/src/network/cuda/mod.rs
// When no tile is left.
constexpr int NO_LAYER = -1;

struct Job {
    Layer layers[MOST_LAYERS];
    // The numbers drawn, and then the groups that are done in each band, which is a row of tiles. Each count has a
    // line of the cache to itself. A launch leaves all 0.
    u32* counts;
    int depth, tiles, bands;

    __device__ u32* done(const Layer& layer, int band) const { return counts + (1 + layer.first_band + band) * COUNT_STRIDE; }
};

// The bands of the layer before that a tile reads. The rows that it reads of a skipped layer went into them.
struct Bands {
    const u32 *own = nullptr, *end = nullptr;  // their counts, from this lane's on
    u32 whole = 0;

    __device__ Bands(const Job& job, Tile tile) {
        if (tile.layer <= 0) return;
        const Layer &layer = job.layers[tile.layer], &before = job.layers[tile.layer - 1];
        int first = max(tile.top - 1, 0), last = min(tile.top + layer.tile_rows, layer.height - 1);
        if (layer.source == HALVED) first = 2 * first, last = 2 * last + 1;
        if (layer.source == DOUBLED) first >>= 1, last >>= 1;
        own = job.done(before, (u32)first / before.tile_rows + threadIdx.x % 32);
        end = job.done(before, (u32)last / before.tile_rows + 1);
        whole = before.columns() * before.out_groups();
    }

    __device__ void await() const {
        for (const u32* count = own; count < end; count += 32 * COUNT_STRIDE) {
            u32 done;
            do asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(done) : "l"(count) : "memory");
            while (done < whole);
        }
        __syncwarp();
    }
};

// One warp draws the tiles and deals with other blocks, so that none of that holds up the workers.
__device__ void lead(const Job& job, Tile& next) {
    const int lane = threadIdx.x % 32, first_tile = lane < job.depth ? job.layers[lane].first_tile : job.tiles;
    // Where the tile in hand is to be counted, and as how many. None waits for the last layer.
    u32 *count = nullptr, groups = 0;
    int number;
    while (true) {
        number = __shfl_sync(WHOLE_WARP, lane ? 0 : atomicAdd(job.counts, 1), 0);
        if (groups) sync_block();  // the input is held
        Tile tile = {NO_LAYER};
        int band = 0;
        if (number < job.tiles) {
            const int index = __popc(__ballot_sync(WHOLE_WARP, number >= first_tile)) - 1;
            const Layer& layer = job.layers[index];
            const u32 own = number - layer.first_tile, group = own / layer.columns() * layer.tile_groups;
            band = group / layer.out_groups();
            tile = {index, int(own % layer.columns() * TILE_X), band * layer.tile_rows, int(group - band * layer.out_groups())};
        }
        if (lane == 0) next = tile;
        const Bands input(job, tile);
        sync_block();  // the tile in hand is made, and the next is known
        if (count && lane == 0) asm volatile("red.release.gpu.global.add.u32 [%0], %1;" :: "l"(count), "r"(groups) : "memory");
        if (tile.layer == NO_LAYER) break;
        input.await();
        sync_block();  // its input is there
        const Layer& layer = job.layers[tile.layer];
        count = tile.layer + 1 < job.depth ? job.done(layer, band) : nullptr, groups = layer.tile_groups;
    }
    // A number is drawn for each block, and after each tile's wait. So after the last, no count is in use.
    if (number == job.tiles + gridDim.x - 1)
        for (int i = lane; i <= job.bands; i += 32) job.counts[i * COUNT_STRIDE] = 0;
}

__device__ void work(const Job& job, const Tile& next) {
    extern __shared__ __align__(128) uint4 weights[];
    Tile before = {NO_LAYER};
    while (true) {
        sync_block();
        const Tile tile = next;
        if (tile.layer == NO_LAYER) return;
        const Layer& layer = job.layers[tile.layer];
        if (tile.layer != before.layer || tile.group != before.group) hold_weights(layer, tile.group, weights);
        before = tile;

        uint4* held = weights + layer.tile_groups * layer.weights_size();
        if (layer.source == FEATURES) hold_input<FEATURES>(layer, tile, held);
        else if (layer.source == SAME) hold_input<SAME>(layer, tile, held);
        else if (layer.source == HALVED) hold_input<HALVED>(layer, tile, held);
        else hold_input<DOUBLED>(layer, tile, held);

        const bool is_last = tile.layer + 1 == job.depth;
        if (layer.warp_rows == 4) convolve<4>(layer, tile, is_last, weights, held);
        else convolve<2>(layer, tile, is_last, weights, held);
    }
}

// A job is too large for each thread to copy, as KERNEL would have it.
#ifdef MANY_JOBS
extern "C" __global__ void __launch_bounds__(WORKERS + 32, 2) network(const Jobs<Job> jobs) {
    const Job& job = jobs.each[blockIdx.z];
#else
extern "C" __global__ void __launch_bounds__(WORKERS + 32, 2) network(const __grid_constant__ Job job) {
#endif
    __shared__ Tile next;
    if (__shfl_sync(WHOLE_WARP, threadIdx.x, 0) < WORKERS) work(job, next);
    else lead(job, next);
}
