// A layer of any of the networks. src/network/reference.rs defines it.
#include "basics.cuh"

// These mirror src/network/cuda.rs.
constexpr int TILE_X = 32, GROUP = 4;
enum Source { SAME, HALVED, DOUBLED };

// Cells are stored by channel, row and column. Each layer of the grid makes its own `outputs` channels.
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
        shared[i] = __ldg((const float4*)layer.weights + blockIdx.z * weight_count + i);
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
        float* result = layer.result + (u64)(blockIdx.z * layer.outputs + GROUP * group) * size + y * layer.width + x;
        result[0] = fmaxf(sums[row].x, layer.floor);
        result[size] = fmaxf(sums[row].y, layer.floor);
        result[2 * size] = fmaxf(sums[row].z, layer.floor);
        result[3 * size] = fmaxf(sums[row].w, layer.floor);
    }
}

#define LAYER(NAME, SOURCE, ROWS) \
    extern "C" __global__ void __launch_bounds__(512) network_##NAME##_##ROWS(const Layer layer) { convolve<SOURCE, ROWS>(layer); }
#define LAYERS(ROWS) LAYER(same, SAME, ROWS) LAYER(halved, HALVED, ROWS) LAYER(doubled, DOUBLED, ROWS)
LAYERS(1)
LAYERS(2)
LAYERS(4)
