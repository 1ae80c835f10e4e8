// Non-local means. crates/engine/src/stages/nlm/mod.rs defines it.
//
// A thread holds a column of pixels. For each offset it sums the squared differences down its
// column, and shuffles sum those along the row. Levels are whole, so the sums are exact.
#define MANY_SLICES
#include "window.cuh"

// These mirror crates/engine/src/stages/nlm/cuda.rs.
constexpr int NLM_ROWS = 12, NLM_WARPS = 4;

struct Job {
    Swap swap;
    int search;  // its reach
    float falloff;
};

// The sum of `value` over this lane and the COUNT - 1 after it.
template <int COUNT> __device__ float run_sum(float value) {
    if constexpr (COUNT == 1) return value;
    else if constexpr (COUNT % 2) return run_sum<COUNT - 1>(value) + __shfl_down_sync(WHOLE_WARP, value, COUNT - 1);
    else {
        const float half = run_sum<COUNT / 2>(value);
        return half + __shfl_down_sync(WHOLE_WARP, half, COUNT / 2);
    }
}

template <int PATCH> __device__ void nlm(const Job& job) {
    constexpr int COLUMN = NLM_ROWS + 2 * PATCH;
    extern __shared__ float tile[];
    const int search = job.search, pitch = 32 + 2 * search;
    const int left = blockIdx.x * (32 - 2 * PATCH) - PATCH, top = blockIdx.y * NLM_WARPS * NLM_ROWS;
    // A difference with a pixel outside the region is no number, and fmaxf makes that 0.
    load_tile(job.swap.from, tile, left - search, top - PATCH - search, pitch, NLM_WARPS * NLM_ROWS + 2 * (PATCH + search),
              __int_as_float(0x7FC00000), whole_level);
    const float* corner = tile + threadIdx.y * NLM_ROWS * pitch + threadIdx.x;
    float own[COLUMN], total[NLM_ROWS] = {}, weight[NLM_ROWS] = {};
#pragma unroll
    for (int row = 0; row < COLUMN; row++) own[row] = corner[(row + search) * pitch + search];

    for (int dy = 0; dy <= 2 * search; dy++) {
        for (int dx = 0; dx <= 2 * search; dx++) {
            const float* other = corner + dy * pitch + dx;
            float difference[COLUMN], square[COLUMN], column = 0;
#pragma unroll
            for (int row = 0; row < COLUMN; row++) {
                difference[row] = other[row * pitch] - own[row];
                square[row] = fmaxf(difference[row] * difference[row], 0.f);
                column += square[row];
                if (row < 2 * PATCH) continue;
                const int done = row - 2 * PATCH;
                const float ahead = run_sum<PATCH + 1>(column);
                const float distance = ahead + __shfl_up_sync(WHOLE_WARP, ahead, PATCH) - column;
                float share = __saturatef(1 - distance * job.falloff);
                share *= share;
                if (difference[done + PATCH] == difference[done + PATCH]) {
                    total[done] += share * share * difference[done + PATCH];
                    weight[done] += share * share;
                }
                column -= square[done];
            }
        }
    }
    const int x = left + threadIdx.x;
    if (threadIdx.x - PATCH >= 32 - 2 * PATCH || x >= job.swap.from.width) return;
#pragma unroll
    for (int row = 0; row < NLM_ROWS; row++) {
        const int y = top + threadIdx.y * NLM_ROWS + row;
        if (y >= job.swap.from.height) return;
        const float level = own[row + PATCH];
        job.swap.put(x, y, level + (total[row] + job.swap.from.grey(x, y) - level) / weight[row]);
    }
}

#define NLM(PATCH) extern "C" __global__ void __launch_bounds__(32 * NLM_WARPS) nlm_##PATCH(const Job job) { nlm<PATCH>(job); }
NLM(0) NLM(1) NLM(2) NLM(3) NLM(4) NLM(5)
