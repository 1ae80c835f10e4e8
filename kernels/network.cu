// A layer of any of the networks. crates/engine/src/network/reference.rs defines it.
#include "basics.cuh"

// These mirror crates/engine/src/network/cuda.rs.
constexpr int TILE_X = 32, WARPS = 8, GROUP = 8;
enum Source { SAME, HALVED, DOUBLED };

// Cells are stored by channel, row and column.
struct Layer {
    const float *last, *skip;
    const uint4* weights;
    float* result;
    int width, height, inputs, outputs;
    float floor;
    int tile_rows;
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

// A warp's share of a matrix for the tensor cores. Their product is 32 cells by 16 terms by 8 outputs.
template <class T> struct Fragment {
    T v[8];
};
#define EIGHT(KIND, F) KIND(F.v[0]), KIND(F.v[1]), KIND(F.v[2]), KIND(F.v[3]), KIND(F.v[4]), KIND(F.v[5]), KIND(F.v[6]), KIND(F.v[7])

__device__ inline Fragment<u32> load_cells(const uint4* shared) {
    Fragment<u32> cells;
    asm volatile("wmma.load.a.sync.aligned.row.m32n8k16.shared.f16 {%0,%1,%2,%3,%4,%5,%6,%7}, [%8], 16;"
                 : EIGHT("=r", cells) : "r"((u32)__cvta_generic_to_shared(shared)) : "memory");
    return cells;
}

__device__ inline Fragment<u32> load_weights(const uint4* shared) {
    Fragment<u32> weights;
    asm volatile("wmma.load.b.sync.aligned.col.m32n8k16.shared.f16 {%0,%1,%2,%3,%4,%5,%6,%7}, [%8], 16;"
                 : EIGHT("=r", weights) : "r"((u32)__cvta_generic_to_shared(shared)) : "memory");
    return weights;
}

__device__ inline void multiply_add(const Fragment<u32>& cells, const Fragment<u32>& weights, Fragment<float>& sums) {
    asm volatile("wmma.mma.sync.aligned.row.col.m32n8k16.f32.f32 {%0,%1,%2,%3,%4,%5,%6,%7}, {%8,%9,%10,%11,%12,%13,%14,%15},"
                 "{%16,%17,%18,%19,%20,%21,%22,%23}, {%0,%1,%2,%3,%4,%5,%6,%7};"
                 : EIGHT("+f", sums) : EIGHT("r", cells), EIGHT("r", weights));
}

// By output and cell.
__device__ inline void store_sums(float* shared, const Fragment<float>& sums) {
    asm volatile("wmma.store.d.sync.aligned.col.m32n8k16.shared.f32 [%0], {%1,%2,%3,%4,%5,%6,%7,%8}, 32;"
                 :: "r"((u32)__cvta_generic_to_shared(shared)), EIGHT("f", sums) : "memory");
}

// Rounds two floats to halves, and leaves in them what that lost.
__device__ inline u32 take_halves(float& first, float& second) {
    u32 pair;
    float rounded[2];
    asm("{ .reg .f16 a, b; cvt.rn.f16.f32 a, %3; cvt.rn.f16.f32 b, %4; mov.b32 %0, {a, b}; cvt.f32.f16 %1, a; cvt.f32.f16 %2, b; }"
        : "=r"(pair), "=f"(rounded[0]), "=f"(rounded[1]) : "f"(first), "f"(second));
    first -= rounded[0], second -= rounded[1];
    return pair;
}

// A block holds a tile's input in shared memory, by group of channels, row and column. Each value is the
// sum of two halves, which gives the 16 terms of a product and nearly the precision of a float. A warp
// makes a group of outputs for two rows at a time.
template <Source SOURCE> __device__ void convolve(const Layer& layer) {
    // A group of inputs has 16 bytes of weights for each tap and output.
    constexpr int PITCH = TILE_X + 2, WEIGHTS = 9 * GROUP;
    extern __shared__ __align__(128) uint4 shared[];
    // A warp's own part holds its weights, once for each half, and then its sums on their way out.
    uint4 *own = shared + threadIdx.y * 2 * WEIGHTS, *tile = shared + WARPS * 2 * WEIGHTS;
    const int in_groups = (layer.inputs + GROUP - 1) / GROUP, out_groups = (layer.outputs + GROUP - 1) / GROUP;
    const int left = blockIdx.x * TILE_X, top = blockIdx.y * layer.tile_rows, rows = layer.tile_rows + 2;
#pragma unroll 2
    for (int item = threadIdx.y * TILE_X + threadIdx.x; item < in_groups * rows * PITCH; item += WARPS * TILE_X) {
        const int line = item / PITCH, group = line / rows, x = left + item % PITCH - 1, y = top + line - group * rows - 1;
        const bool held = (u32)x < (u32)layer.width && (u32)y < (u32)layer.height;
        const Tap<SOURCE> tap(layer, held ? x : 0, held ? y : 0);
        float v[GROUP];
#pragma unroll
        for (int i = 0; i < GROUP; i++) {
            // The last channel stands in for the padding, whose weights are 0.
            const float value = tap[min(group * GROUP + i, layer.inputs - 1)];
            v[i] = held ? value : 0.f;
        }
#pragma unroll
        for (int part = 0; part < 2; part++)
            tile[2 * item + part] = {take_halves(v[0], v[1]), take_halves(v[2], v[3]), take_halves(v[4], v[5]), take_halves(v[6], v[7])};
    }
    __syncthreads();

    const float* biases = (const float*)(layer.weights + out_groups * in_groups * WEIGHTS);
    const int pairs = layer.tile_rows / 2, x = left + threadIdx.x, size = layer.width * layer.height;
    for (int item = threadIdx.y; item < out_groups * pairs; item += WARPS) {
        const int out_group = item / pairs, first_row = item % pairs * 2;
        const float bias = __ldg(biases + min(out_group * GROUP + (int)threadIdx.x % GROUP, layer.outputs - 1));
        // Each group's weights are fetched while the one before is multiplied. A small layer has too few
        // warps to hide that wait otherwise.
        uint4 next[3];
        auto fetch = [&](int group) {
            const uint4* weights = layer.weights + (out_group * in_groups + min(group, in_groups - 1)) * WEIGHTS;
#pragma unroll
            for (int i = 0; i < 3; i++) next[i] = __ldg(weights + min(i * TILE_X + (int)threadIdx.x, WEIGHTS - 1));
        };
        fetch(0);
        Fragment<float> sums[2] = {};
        for (int group = 0; group < in_groups; group++) {
#pragma unroll
            for (int i = 0; i < 3; i++) {
                const int at = 2 * (i * TILE_X + threadIdx.x), first = threadIdx.x / 4 % 2;
                if (at < 2 * WEIGHTS) own[at + first] = next[i], own[at + 1 - first] = next[i];
            }
            fetch(group + 1);
            __syncwarp();
            Fragment<u32> weights[9];
#pragma unroll
            for (int at = 0; at < 12; at++) {
                const Fragment<u32> cells = load_cells(tile + 2 * ((group * rows + first_row + at / 3) * PITCH + at % 3));
                if (at < 9) weights[at] = load_weights(own + 2 * GROUP * at), multiply_add(cells, weights[at], sums[0]);
                if (at >= 3) multiply_add(cells, weights[at - 3], sums[1]);
            }
            __syncwarp();
        }
        store_sums((float*)own, sums[0]);
        store_sums((float*)own + GROUP * TILE_X, sums[1]);
        __syncwarp();
        const int y = top + first_row, outputs = x < layer.width ? layer.outputs - out_group * GROUP : 0;
        float* result = layer.result + (u64)out_group * GROUP * size + y * layer.width + x;
#pragma unroll
        for (int i = 0; i < GROUP; i++, result += size) {
            const float own_bias = __shfl_sync(WHOLE_WARP, bias, i);
#pragma unroll
            for (int row = 0; row < 2; row++) {
                const float sum = ((const float*)own)[(row * GROUP + i) * TILE_X + threadIdx.x] + own_bias;
                if (i < outputs && y + row < layer.height) result[row * layer.width] = fmaxf(sum, layer.floor);
            }
        }
        __syncwarp();
    }
}

#define LAYER(NAME, SOURCE) \
    extern "C" __global__ void __launch_bounds__(WARPS * TILE_X) network_##NAME(const Layer layer) { convolve<SOURCE>(layer); }
LAYER(same, SAME)
LAYER(halved, HALVED)
LAYER(doubled, DOUBLED)
