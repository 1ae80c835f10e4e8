// The `speckle` stage. src/stage/speckle/reference.rs defines it.
#include "grid.cuh"
#include "plane.cuh"

// These mirror src/stage/speckle/mod.rs and network.rs.
constexpr int BLOCK = 16, TILE_X = 32, TILE_Y = 8;
constexpr float BRIGHT = 5.f, NEW = .15f, MOVED = .4f, CUT_BEGINS = .3f, CUT = .42f;

// All that lies between the samples and the layers. Cells are stored by channel, row and column.
struct Job {
    Grid grid;
    float2* blocks;  // the sum of each block's samples, and their number
    float* features;
    const float* corrections;
    float* smooth;
    int width, height;  // in cells
    int blocks_x, blocks_y;
    float per_spread, gain;
};

// One block of 32x8 threads for each block of samples.
extern "C" __global__ void speckle_blocks(const Job job) {
    __shared__ float2 shares[TILE_Y];
    float2 sums = {};
#pragma unroll
    for (int row = 0; row < 2 * BLOCK; row += TILE_Y) {
        const int y = 2 * BLOCK * blockIdx.y + row + threadIdx.y;
        sums.x += job.grid.at(job.grid.grey, thread_x(), y);
        sums.y += job.grid.inside(thread_x(), y);
    }
    sums = {warp_sum(sums.x), warp_sum(sums.y)};
    if (threadIdx.x == 0) shares[threadIdx.y] = sums;
    __syncthreads();
    if (threadIdx.x || threadIdx.y) return;
    for (int row = 1; row < TILE_Y; row++) sums = {sums.x + shares[row].x, sums.y + shares[row].y};
    job.blocks[blockIdx.y * job.blocks_x + blockIdx.x] = sums;
}

// One thread for each cell.
extern "C" __global__ void speckle_features(const Job job) {
    const int x = thread_x(), y = thread_y(), cells = job.width * job.height;
    if (x >= job.width || y >= job.height) return;
    const Between across(x, BLOCK), down(y, BLOCK);
    float total = 0, count = 0, brightness = 0;
#pragma unroll
    for (int corner = 0; corner < 4; corner++) {
        const int column = min(max(across.first + (corner & 1), 0), job.blocks_x - 1);
        const int row = min(max(down.first + (corner >> 1), 0), job.blocks_y - 1);
        const float2 sums = job.blocks[row * job.blocks_x + column];
        const float share = across.weight(corner & 1) * down.weight(corner >> 1);
        total += share * sums.x;
        count += share * sums.y;
    }
    float* features = job.features + y * job.width + x;
#pragma unroll
    for (int corner = 0; corner < 4; corner++) {
        const int column = 2 * x + (corner & 1), row = 2 * y + (corner >> 1);
        const float grey = job.grid.at(job.grid.grey, column, row);
        const bool inside = job.grid.inside(column, row);
        features[corner * cells] = inside ? (grey - total / count) * job.per_spread : 0.f;
        brightness += inside ? fminf(grey * job.per_spread, BRIGHT) * .1f + .125f : 0.f;
    }
    features[4 * cells] = brightness;
}

// One thread for each cell.
extern "C" __global__ void speckle_correct(const Job job) {
    const Grid& grid = job.grid;
    const int x = thread_x(), y = thread_y();
    if (!grid.holds(2 * x, 2 * y)) return;
    float low = 255, high = 0;
#pragma unroll
    for (int dy = -2; dy < 4; dy++) {
#pragma unroll
        for (int dx = -2; dx < 4; dx += 2) {
            // A pair beyond the grid is replaced by one of the cell's own, and a row's padding is masked.
            const int at = grid.holds(2 * x + dx, 2 * y + dy) ? grid.index(2 * x + dx, 2 * y + dy) : grid.index(2 * x, 2 * y);
            const float2 grey = *(const float2*)(grid.grey + at);
            const uchar2 inside = *(const uchar2*)(grid.mask + at);
            high = fmaxf(high, fmaxf(grey.x, grey.y));
            low = fminf(low, fminf(inside.x ? grey.x : 255.f, inside.y ? grey.y : 255.f));
        }
    }
#pragma unroll
    for (int corner = 0; corner < 4; corner++) {
        const int column = 2 * x + (corner & 1), row = 2 * y + (corner >> 1), at = grid.index(column, row);
        if (!grid.holds(column, row)) continue;
        const float level = grid.grey[at] + job.gain * job.corrections[(corner * job.height + y) * job.width + x];
        job.smooth[at] = grid.mask[at] ? fminf(fmaxf(level, low), high) : 0.f;
    }
}

struct Steady {
    Grid grid;
    const float *smooth, *past_grey, *past_smooth;
    float* steadied;
    u64* sums;  // of how new each sample is, and of its result's change; in fixed point, from zero
    float per_spread, temporal;
};

// One warp for each row of samples.
extern "C" __global__ void speckle_changes(const Steady job) {
    const int y = thread_y();
    if (y >= job.grid.height) return;
    float fresh = 0, change = 0;
#pragma unroll 8
    for (int x = threadIdx.x; x < job.grid.width; x += TILE_X) {
        const int at = job.grid.index(x, y);
        fresh += fminf(fabsf(job.grid.grey[at] - job.past_grey[at]) * job.per_spread * (1 / NEW), 1.f);
        change += fminf(fabsf(job.smooth[at] - job.past_smooth[at]) * job.per_spread, 1.f);
    }
    fresh = warp_sum(fresh), change = warp_sum(change);
    if (threadIdx.x < 2) atomicAdd(job.sums + threadIdx.x, (u64)((threadIdx.x ? change : fresh) * FIXED_ONE));
}

// One thread for each sample.
extern "C" __global__ void speckle_steady(const Steady job) {
    const Grid& grid = job.grid;
    const int x = thread_x(), y = thread_y(), at = grid.index(x, y);
    if (!grid.holds(x, y)) return;
    float input_change = 0, result_change = 0;
#pragma unroll
    for (int tap = 0; tap < 9; tap++) {
        const int column = x + tap % 3 - 1, row = y + tap / 3 - 1;
        input_change += fabsf(grid.at(grid.grey, column, row) - grid.at(job.past_grey, column, row));
        result_change += fabsf(grid.at(job.smooth, column, row) - grid.at(job.past_smooth, column, row));
    }
    const float u = job.smooth[at], change = u - job.past_smooth[at];
    const float fresh = fminf(input_change * job.per_spread * (1 / (9 * NEW)), 1.f);
    const float moved = fmaxf(result_change * (1.f / 9), fabsf(change)) * job.per_spread * (1 / MOVED);
    const float continuity = __saturatef((CUT - job.sums[1] / fmaxf(job.sums[0], FIXED_ONE)) / (CUT - CUT_BEGINS));
    const float still = job.temporal * continuity / (1 + moved * moved * moved * moved);
    job.steadied[at] = grid.mask[at] ? u - (1 - fresh * (1 - still)) * change : 0.f;
}
