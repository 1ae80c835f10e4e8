// The `speckle` stage. src/stage/speckle/reference.rs defines it.
#include "grid.cuh"
#include "plane.cuh"

// These mirror src/stage/speckle/mod.rs, network.rs and cuda/layers.rs.
constexpr int BLOCK = 16, TILE_X = 32, TILE_Y = 8, GROUP = 4;
constexpr float BRIGHT = 5.f, NEW = .15f, MOVED = .4f, CUT_BEGINS = .3f, CUT = .42f;
enum Source { SAME, HALVED, DOUBLED };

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

struct Layer {
    const float *last, *skip, *weights;
    float* result;
    int width, height, inputs, outputs;
    float floor;
};

// One cell of a layer's input, in every channel.
template <Source SOURCE> struct Tap {
    const float *last, *skip;
    int channel_size, skip_size, right, below;

    __device__ Tap(const Layer& layer, int x, int y) {
        const int width = layer.width, height = layer.height;
        skip = layer.skip + y * width + x;
        skip_size = channel_size = width * height;
        if (SOURCE == SAME) last = layer.last + y * width + x;
        if (SOURCE == HALVED) {
            last = layer.last + 4 * y * width + 2 * x;
            channel_size *= 4;
            below = 2 * width;
        }
        if (SOURCE == DOUBLED) {
            last = layer.last + y / 2 * (width / 2) + x / 2;
            channel_size /= 4;
            right = x == 0 || x == width - 1 ? 0 : x & 1 ? 1 : -1;
            below = (y == 0 || y == height - 1 ? 0 : y & 1 ? 1 : -1) * (width / 2);
        }
    }

    __device__ float operator[](int channel) const {
        const float* at = last + channel * channel_size;
        if (SOURCE == SAME) return __ldg(at);
        if (SOURCE == HALVED) {
            const float2 top = __ldg((const float2*)at), bottom = __ldg((const float2*)(at + below));
            return (top.x + top.y + bottom.x + bottom.y) * .25f;
        }
        const float sum = 9 * __ldg(at) + 3 * (__ldg(at + right) + __ldg(at + below)) + __ldg(at + below + right);
        return sum * (1.f / 16) + __ldg(skip + channel * skip_size);
    }
};

// A block holds the weights and a tile's input in shared memory. Each of its warps makes a group of
// outputs for ROWS rows, which is half the tile. More rows reuse more of what they load, and fewer
// spread a small level over the card.
template <Source SOURCE, int ROWS> __device__ void convolve(const Layer& layer) {
    constexpr int PITCH = TILE_X + 2, CELLS = PITCH * (2 * ROWS + 2);
    extern __shared__ float4 shared[];
    const int groups = layer.outputs / GROUP, weight_count = (9 * layer.inputs + 1) * groups;
    float* tile = (float*)(shared + weight_count);
    const int left = blockIdx.x * TILE_X, top = blockIdx.y * 2 * ROWS;
#pragma unroll 4
    for (int i = threadIdx.y * TILE_X + threadIdx.x; i < weight_count; i += blockDim.y * TILE_X)
        shared[i] = __ldg((const float4*)layer.weights + i);
    // The threads of a short tile share out its channels too.
    const int parts = max(blockDim.y * TILE_X / CELLS, 1);
    for (int item = threadIdx.y * TILE_X + threadIdx.x; item < parts * CELLS; item += blockDim.y * TILE_X) {
        const int cell = item % CELLS;
        const int x = left + cell % PITCH - 1, y = top + cell / PITCH - 1;
        const bool held = (u32)x < (u32)layer.width && (u32)y < (u32)layer.height;
        const Tap<SOURCE> tap(layer, held ? x : 0, held ? y : 0);
#pragma unroll 8
        for (int input = item / CELLS; input < layer.inputs; input += parts) {
            const float value = tap[input];
            tile[input * CELLS + cell] = held ? value : 0.f;
        }
    }
    __syncthreads();

    const int first_row = threadIdx.y % 2 * ROWS, group = threadIdx.y / 2;
    const float4* weights = shared + group;
    const float* cells = tile + first_row * PITCH + threadIdx.x;
    float4 sums[ROWS];
#pragma unroll
    for (int row = 0; row < ROWS; row++) sums[row] = weights[9 * layer.inputs * groups];
#pragma unroll 2
    for (int input = 0; input < layer.inputs; input++, cells += CELLS, weights += 9 * groups) {
#pragma unroll
        for (int tap = 0; tap < 9; tap++) {
            const float4 weight = weights[tap * groups];
#pragma unroll
            for (int row = 0; row < ROWS; row++) {
                const float value = cells[(row + tap / 3) * PITCH + tap % 3];
                sums[row].x += weight.x * value;
                sums[row].y += weight.y * value;
                sums[row].z += weight.z * value;
                sums[row].w += weight.w * value;
            }
        }
    }
    const int x = left + threadIdx.x, size = layer.width * layer.height;
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
        const int y = top + first_row + row;
        if (x >= layer.width || y >= layer.height) return;
        float* result = layer.result + GROUP * group * size + y * layer.width + x;
        result[0] = fmaxf(sums[row].x, layer.floor);
        result[size] = fmaxf(sums[row].y, layer.floor);
        result[2 * size] = fmaxf(sums[row].z, layer.floor);
        result[3 * size] = fmaxf(sums[row].w, layer.floor);
    }
}

#define LAYER(NAME, SOURCE, ROWS) \
    extern "C" __global__ void __launch_bounds__(512) speckle_##NAME##_##ROWS(const Layer layer) { convolve<SOURCE, ROWS>(layer); }
#define LAYERS(ROWS) LAYER(same, SAME, ROWS) LAYER(halved, HALVED, ROWS) LAYER(doubled, DOUBLED, ROWS)
LAYERS(1)
LAYERS(2)
LAYERS(4)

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
