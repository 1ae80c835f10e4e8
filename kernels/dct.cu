// Shrinkage of overlapping 8x8 DCT blocks. crates/engine/src/stages/dct/reference.rs defines it.
//
// A warp walks down a strip. Each lane holds two columns of the present row of blocks and transforms
// them down, gets the other six of its block from the next lanes, and hands their losses back.
#include "window.cuh"

// These mirror crates/engine/src/stages/dct.
constexpr int BLOCK = 8, APRON = 6, CELL = 8;
constexpr int PAIRS = APRON / 2, STRIP_WIDTH = 2 * (32 - APRON), STRIP_HEIGHT = 16, STRIP_WARPS = 4;

__device__ constexpr float window(int x) {
    const int from_end = x < BLOCK / 2 ? x : BLOCK - 1 - x;
    return from_end == 0 ? .143f : from_end == 1 ? .241f : from_end == 2 ? .295f : .321f;
}

// Mirrors `Spectrum::band` in crates/engine/src/scene/spectrum.rs.
__device__ constexpr int band(int u, int v) { return (u + v > 4) + (u + v > 7); }

struct Shrinkage {
    float sharpness[3], noise_roughness[2], least_left;

    __device__ float left(float before, float after, float coarse) const {
        constexpr float MARGIN = 1.2f, FAINT = .12f;
        const float removed = (before - after) / (fminf(before, MARGIN * noise_roughness[0]) + 1);
        const float left = 1 - (1 - least_left) * __saturatef(removed);
        const float texture = fmaxf(coarse / noise_roughness[1] - left, 0.f) * (1 / FAINT);
        return left + (1 - left) / (1 + texture * texture);
    }
};

struct Roughness {
    Plane plane;
    float* cells;
    int lag;
};

struct Job {
    Swap swap;
    const float *before, *after, *coarse;  // null without a running mean
    Shrinkage shrinkage;
};

// Half the cosine of so many sixteenths of pi.
constexpr float C1 = .49039264f, C2 = .46193977f, C3 = .4157348f, C4 = .3535534f, C5 = .27778512f, C6 = .19134172f,
                C7 = .09754516f;

// The matrix is symmetric, so it serves either way.
__device__ inline Quad odd(float a, float b, float c, float d) {
    return {a * C1 + b * C3 + c * C5 + d * C7, a * C3 - b * C7 - c * C1 - d * C5, a * C5 - b * C1 + c * C7 + d * C3,
            a * C7 - b * C5 + c * C3 - d * C1};
}

struct Eight {
    float v[BLOCK];
    __device__ float& operator[](int i) { return v[i]; }
    __device__ float operator[](int i) const { return v[i]; }
};

__device__ inline Eight forward(const Eight& x) {
    const float a = x[0] + x[7], b = x[1] + x[6], c = x[2] + x[5], d = x[3] + x[4];
    const Quad o = odd(x[0] - x[7], x[1] - x[6], x[2] - x[5], x[3] - x[4]);
    const float outer = a + d, inner = b + c, p = a - d, q = b - c;
    return {(outer + inner) * C4, o[0], p * C2 + q * C6, o[1], (outer - inner) * C4, o[2], p * C6 - q * C2, o[3]};
}

__device__ inline Eight inverse(const Eight& c) {
    const float outer = (c[0] + c[4]) * C4, inner = (c[0] - c[4]) * C4;
    const float p = c[2] * C2 + c[6] * C6, q = c[2] * C6 - c[6] * C2;
    const Quad e = {outer + p, inner + q, inner - q, outer - p}, o = odd(c[1], c[3], c[5], c[7]);
    return {e[0] + o[0], e[1] + o[1], e[2] + o[2], e[3] + o[3], e[3] - o[3], e[2] - o[2], e[1] - o[1], e[0] - o[0]};
}

// For a place from -APRON on.
__device__ inline int mirrored(int place, int len) {
    if ((u32)place < (u32)len) return place;
    place = (place + 2 * len * APRON) % (2 * len);
    return min(place, 2 * len - 1 - place);
}

// No number outside the region, which spreads to all that is computed from it.
__device__ inline float level(const Plane& plane, int x, int y) {
    return plane.covers(x, y) ? plane.grey(x, y) : __int_as_float(0x7FC00000);
}

__device__ inline int cells_in(int pixels) { return (pixels + CELL - 1) / CELL; }

// The sum over the four cells that are nearest to the middle of a block.
__device__ inline float nearest_cells(const Plane& plane, const float* cells, int column, int row) {
    const int across = cells_in(plane.width), down = cells_in(plane.height);
    const int x = (column + 1) / (CELL / 2), y = (row + 1) / (CELL / 2);
    const int left = min(max(x - 1, 0), across - 1), right = min(x, across - 1);
    const float *upper = cells + min(max(y - 1, 0), down - 1) * across, *lower = cells + min(y, down - 1) * across;
    return upper[left] + upper[right] + lower[left] + lower[right];
}

// A thread to each column of a cell.
extern "C" __global__ void dct_roughness(const Roughness job) {
    const Plane& plane = job.plane;
    const int x = thread_x(), top = CELL * thread_y();
    if (top >= plane.height) return;
    auto step = [&](int y) { return level(plane, x, y) - level(plane, x + job.lag, y); };
    float sum = 0;
#pragma unroll
    for (int y = top; y < top + CELL; y++) {
        if (x + job.lag >= plane.width || y + job.lag >= plane.height) continue;
        const float mixed = step(y) - step(y + job.lag);
        sum += isnan(mixed) ? 0 : mixed * mixed;
    }
#pragma unroll
    for (int lanes = CELL / 2; lanes; lanes >>= 1) sum += __shfl_xor_sync(WHOLE_WARP, sum, lanes);
    if (x % CELL == 0 && x < plane.width) job.cells[thread_y() * cells_in(plane.width) + x / CELL] = sum;
}

// Replaces one frequency down of this lane's two columns by what they lose to the four blocks that hold them.
__device__ inline void shrink_across(const Shrinkage& shrinkage, float calm, int v, float& even, float& odd) {
    Eight block;
#pragma unroll
    for (int x = 0; x < BLOCK; x++) block[x] = __shfl_down_sync(WHOLE_WARP, x % 2 ? odd : even, x / 2);
    block = forward(block);
    const bool is_inside = !isnan(block[0]);
#pragma unroll
    for (int u = 0; u < BLOCK; u++) {
        // An energy beyond this loses nothing, and its cube would be too large for the quick division.
        const float energy = fminf(block[u] * block[u] * (calm * shrinkage.sharpness[band(u, v)]), 1e4f);
        block[u] = u + v > 0 && is_inside ? __fdividef(block[u], energy * energy * energy + 1) : 0;
    }
    block = inverse(block);
    even = odd = 0;
#pragma unroll
    for (int x = 0; x < BLOCK; x++) (x % 2 ? odd : even) += window(x) * __shfl_up_sync(WHOLE_WARP, block[x], x / 2);
}

extern "C" __global__ void __launch_bounds__(32 * STRIP_WARPS) dct_shrink(const Job job) {
    const Plane& plane = job.swap.from;
    const int top = thread_y() * STRIP_HEIGHT, bottom = min(top + STRIP_HEIGHT, plane.height);
    if (top >= plane.height) return;
    // The last lanes lack part of their block, and the first some of the blocks that hold their columns.
    const bool is_owner = threadIdx.x >= PAIRS && threadIdx.x < 32 - PAIRS;
    const int column = blockIdx.x * (STRIP_WIDTH / 2) + threadIdx.x, left = 2 * column - APRON;
    const int columns[2] = {mirrored(left, plane.width), mirrored(left + 1, plane.width)};

    Eight pixels[2] = {}, losses[2] = {};
    // Moves both down by two rows, so that they start at row `first`.
    auto advance = [&](int first) {
#pragma unroll
        for (int i = 0; i < 2 * BLOCK; i++) {
            const int phase = i / BLOCK, y = i % BLOCK;
            pixels[phase][y] = y < APRON ? pixels[phase][(y + 2) % BLOCK]
                                         : level(plane, columns[phase], mirrored(first + y, plane.height));
            losses[phase][y] = y < APRON ? losses[phase][(y + 2) % BLOCK] : 0;
        }
    };
#pragma unroll
    for (int first = -2 * APRON; first < -APRON; first += 2) advance(top + first);

    for (int first = top - APRON; first < bottom; first += 2) {
        advance(first);
        auto around = [&](const float* cells) { return nearest_cells(plane, cells, column, (first + APRON) / 2); };
        const float calm = job.before ? 1 / job.shrinkage.left(around(job.before), around(job.after), around(job.coarse)) : 1;
        Eight spectra[2] = {forward(pixels[0]), forward(pixels[1])};
#pragma unroll
        for (int v = 0; v < BLOCK; v++) shrink_across(job.shrinkage, calm, v, spectra[0][v], spectra[1][v]);
#pragma unroll
        for (int phase = 0; phase < 2; phase++) {
            const Eight loss = inverse(spectra[phase]);
#pragma unroll
            for (int y = 0; y < BLOCK; y++) losses[phase][y] += window(y) * loss[y];
            // No later block reaches the top two rows.
#pragma unroll
            for (int y = 0; y < 2; y++) {
                const float grey = fminf(fmaxf(pixels[phase][y] - losses[phase][y], 0.f), 255.f);
                if (is_owner && first >= top) job.swap.put(left + phase, first + y, grey);
            }
        }
    }
}
