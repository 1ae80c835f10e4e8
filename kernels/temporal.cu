// The running mean over past frames. crates/engine/src/ops/temporal/reference.rs defines it, and the names
// here are those of the files beside it. Every step gives the same bits as there.
#include "plane.cuh"

using i16 = short;

constexpr int MARGIN = 48, WARPS = 8;

// sample.rs

constexpr int UNKNOWN = 0, STEPS = 16, BLACK = 1, WHITE = BLACK + 255 * STEPS;
__constant__ int CUBIC[8][4] = {{0, 128, 0, 0},   {-6, 123, 12, -1}, {-9, 111, 29, -3}, {-9, 93, 50, -6},
                                {-8, 72, 72, -8}, {-6, 50, 93, -9},  {-3, 29, 111, -9}, {-1, 12, 123, -6}};

__device__ int known_sample(int sample) { return min(max(sample, BLACK), WHITE); }
__device__ float known_grey(float grey) { return fminf(fmaxf(grey, 0.f), 255.f); }
__device__ int sample_byte(int sample) { return max((sample + 7) >> 4, min(sample, 1)); }

__device__ int between(int a, int b, int c, int d, int eighths) {
    const int* taps = CUBIC[eighths];
    if (min(min(a, b), min(c, d)) == UNKNOWN) return eighths < 4 ? b : c;
    return known_sample((taps[0] * a + taps[1] * b + taps[2] * c + taps[3] * d + 64) >> 7);
}

// motion.rs

constexpr int BLOCK = 16, SHRINK = 4, TILE_X = 4, TILE_Y = 2, RANGE_X = 6, RANGE_Y = 4;
constexpr u32 COST_UNITS = 64, NO_MATCH = 256 * COST_UNITS, REPEAT = COST_UNITS / 8;

// What the blend needs of one.
struct Match {
    u32 cost, is_repeat;
};

// A window of the present frame, which a warp holds: half a row in each lane.
struct Template {
    int at;  // this lane's first pixel
    int pitch;
    u32 words[4], known;

    __device__ Template(const u8* bytes, int pitch, int x, int y, int row_step) : pitch(pitch) {
        const int lane = threadIdx.x;
        at = (MARGIN + y + lane / 2 * row_step) * pitch + MARGIN + x + lane % 2 * 16;
        u32 bits = 0;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            words[i] = ((const u32*)(bytes + at))[i];  // corners are at multiples of 8
            bits += __popc(__vcmpne4(words[i], 0));
        }
        known = warp_sum(bits) / 8;
    }

    // The same in every lane.
    __device__ u32 cost(const u8* past, int dx, int dy) const {
        const int from = at + dy * pitch + dx;
        const u32* aligned = (const u32*)past + (from >> 2);
        u32 sum = 0, bits = 0;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const u32 other = __funnelshift_r(aligned[i], aligned[i + 1], 8 * (from & 3));
            const u32 both = __vcmpne4(words[i], 0) & __vcmpne4(other, 0);
            sum += __vsadu4(words[i] & both, other & both);
            bits += __popc(both);
        }
        // At most 512 pixels are in common, so one sum over the warp carries both.
        const u32 packed = warp_sum(sum << 10 | bits / 8), common = packed & 1023;
        return common == 0 || 4 * common < known ? NO_MATCH : (packed >> 10) * COST_UNITS / common;
    }
};

struct Candidate {
    u32 cost;
    int x, y;

    __device__ void try_rival(const Template& window, const u8* past, int rival_x, int rival_y) {
        const u32 rival = window.cost(past, rival_x, rival_y);
        if (rival < cost) *this = {rival, rival_x, rival_y};
    }
    __device__ void yield_to(const Candidate& cheapest) {
        if (cheapest.cost + cheapest.cost / 20 < cost) *this = cheapest;
    }
};

__device__ int vertex(int before, int middle, int after) {
    const int slope = before - after, curvature = before + after - 2 * middle;
    if (curvature <= 0 || max(max(before, middle), after) == NO_MATCH) return 0;
    const int eighths = min((8 * abs(slope) + curvature) / (2 * curvature), 4);
    return slope < 0 ? -eighths : eighths;
}

// trust.rs

constexpr int ONE = 256, FULL = 32, ROUNDING = 6, WIDE = 3, TAP_DIVISOR = 4, OWN = 3;
constexpr int DISTRUST_SMALL = 4 * FULL, DISTRUST_WIDE = 21 * FULL / 8, DISTRUST_MAGNITUDE = 5 * FULL / 2;

__device__ int deviations(int sum, int factor) { return min(abs(sum), 8191) * factor >> 13; }

__device__ int earned_by(int share) {
    const int rest = ONE - 1 - share;
    return min(share + (rest * rest >> 8) * (ONE - rest / 2) / ONE + 1, ONE - 1);
}

struct Limits {
    int spacing_x, spacing_y;
    u32 spread;
    int weight, scales[3];
};

// What tells a cut.
struct Costs {
    u64 total;  // over the blocks that have a match
    u32 count;
    u32 usual, next_usual;
};

// Each array starts at the corner of its margin.
struct Picture {
    i16* samples;
    u8 *bytes, *coarse;
};

struct Job {
    Plane plane;
    Picture input, last, result;
    u8* earned;
    i16* differences;
    u8* warped_earned;
    int2* tiles;
    Match* matches;
    Costs* costs;
    int blocks_x, blocks_y, tiles_x, tiles_y;
    int pitch, coarse_pitch;
    Limits limits;

    __device__ int index(int x, int y) const { return (MARGIN + y) * pitch + MARGIN + x; }
};

// The samples of a quad, for one load or store.
struct alignas(8) Samples {
    i16 v[4];
};

// Writes the bytes of coarse pixel (x, y), and that pixel.
__device__ void shrink(const Job& job, const Picture& picture, int x, int y, const Samples (&rows)[SHRINK]) {
    int sum = 0, least = 255;
#pragma unroll
    for (int row = 0; row < SHRINK; row++) {
        u32 word = 0;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const int byte = sample_byte(rows[row].v[i]);
            word |= (u32)byte << 8 * i, sum += byte, least = min(least, byte);
        }
        *(u32*)(picture.bytes + job.index(SHRINK * x, SHRINK * y + row)) = word;
    }
    picture.coarse[(MARGIN + y) * job.coarse_pitch + MARGIN + x] = least ? (sum + 8) / 16 : 0;
}

// One thread for each coarse pixel of the blocks.
extern "C" __global__ void temporal_prepare(const Job job) {
    const int x = thread_x(), y = thread_y();
    if (x >= job.blocks_x * (BLOCK / SHRINK) || y >= job.blocks_y * (BLOCK / SHRINK)) return;
    if (x == 0 && y == 0) job.costs->total = 0, job.costs->count = 0, job.costs->usual = job.costs->next_usual;
    Quad grey[SHRINK];
    job.plane.load(x, SHRINK * y, grey);
    Samples input[SHRINK], result[SHRINK];
#pragma unroll
    for (int row = 0; row < SHRINK; row++) {
        const int at = job.index(SHRINK * x, SHRINK * y + row);
        const u32 inside = job.plane.inside(x, SHRINK * y + row);
#pragma unroll
        for (int i = 0; i < 4; i++)
            input[row].v[i] = inside >> i & 1 ? __float2int_rn(known_grey(grey[row][i]) * STEPS) + BLACK : UNKNOWN;
        result[row] = *(const Samples*)(job.result.samples + at);
        *(Samples*)(job.input.samples + at) = input[row];
    }
    shrink(job, job.input, x, y, input);
    shrink(job, job.result, x, y, result);
}

// One block of 32x8 threads for each tile. Its warps share out the vectors.
extern "C" __global__ void temporal_search_tiles(const Job job) {
    constexpr int ACROSS = 2 * RANGE_X + 1, VECTORS = ACROSS * (2 * RANGE_Y + 1);
    constexpr int WIDTH = TILE_X * BLOCK / SHRINK, HEIGHT = TILE_Y * BLOCK / SHRINK;
    __shared__ u32 bests[WARPS];
    const int tile_x = blockIdx.x, tile_y = blockIdx.y;
    const Template window(job.input.coarse, job.coarse_pitch, tile_x * WIDTH - WIDTH / 2, tile_y * HEIGHT - HEIGHT / 2, 1);
    // The score above the vector's number, so that the first wins a tie.
    u32 best = ~0u;
    for (int number = threadIdx.y; number < VECTORS; number += WARPS) {
        const int x = number % ACROSS - RANGE_X, y = number / ACROSS - RANGE_Y;
        best = min(best, (window.cost(job.result.coarse, x, y) + 1) * (64 + abs(x) + abs(y)) << 8 | number);
    }
    if (threadIdx.x == 0) bests[threadIdx.y] = best;
    __syncthreads();
    if (threadIdx.x || threadIdx.y) return;
    for (int warp = 1; warp < WARPS; warp++) best = min(best, bests[warp]);
    const int number = best & 255;
    job.tiles[tile_y * job.tiles_x + tile_x] = {SHRINK * (number % ACROSS - RANGE_X), SHRINK * (number / ACROSS - RANGE_Y)};
}

// The vector is in eighths of a pixel.
__device__ Candidate search_block(const Job& job, const Template& window, int block_x, int block_y) {
    const u8* past = job.result.bytes;
    Candidate best = {window.cost(past, 0, 0), 0, 0}, cheapest = best;
#pragma unroll
    for (int corner = 0; corner < 4; corner++) {
        const int x = min(max(block_x + corner % 2 * TILE_X - TILE_X / 2, 0) / TILE_X, job.tiles_x - 1);
        const int y = min(max(block_y + corner / 2 * TILE_Y - TILE_Y / 2, 0) / TILE_Y, job.tiles_y - 1);
        const int2 vector = job.tiles[y * job.tiles_x + x];
        cheapest.try_rival(window, past, vector.x, vector.y);
    }
    best.yield_to(cheapest);
    for (int step = 2; step > 0; step--) {
        cheapest = best;
#pragma unroll
        for (int i = 0; i < 9; i++)
            if (i != 4) cheapest.try_rival(window, past, best.x + step * (i % 3 - 1), best.y + step * (i / 3 - 1));
        best.yield_to(cheapest);
    }
    const int across = vertex(window.cost(past, best.x - 1, best.y), best.cost, window.cost(past, best.x + 1, best.y));
    const int down = vertex(window.cost(past, best.x, best.y - 1), best.cost, window.cost(past, best.x, best.y + 1));
    return {best.cost, 8 * best.x + across, 8 * best.y + down};
}

// One warp for each block. It finds the match, and warps the past by it: half a column in each lane.
extern "C" __global__ void temporal_follow_blocks(const Job job) {
    constexpr int ROWS = BLOCK / 2;
    const int block_x = blockIdx.x * WARPS + threadIdx.y, block_y = blockIdx.y, lane = threadIdx.x;
    if (block_x >= job.blocks_x) return;
    const Template window(job.input.bytes, job.pitch, block_x * BLOCK - BLOCK / 2, block_y * BLOCK - BLOCK / 2, 2);
    const bool is_repeat = window.cost(job.last.bytes, 0, 0) <= REPEAT;
    Candidate found = {NO_MATCH, 0, 0};
    if (!is_repeat && window.known) found = search_block(job, window, block_x, block_y);
    if (lane == 0) {
        job.matches[block_y * job.blocks_x + block_x] = {found.cost, is_repeat};
        if (found.cost != NO_MATCH) {
            atomicAdd(&job.costs->total, (u64)min(found.cost, 4 * job.limits.spread));
            atomicAdd(&job.costs->count, 1u);
        }
    }

    const int top = job.index(block_x * BLOCK + lane % BLOCK, block_y * BLOCK + lane / BLOCK * ROWS);
    int rows[ROWS + 3];
#pragma unroll
    for (int row = 0; row < ROWS + 3; row++) {
        const i16* from = job.result.samples + top + (row + (found.y >> 3) - 1) * job.pitch + (found.x >> 3) - 1;
        rows[row] = between(from[0], from[1], from[2], from[3], found.x & 7);
    }
    const int to_nearest = ((found.y + 4) >> 3) * job.pitch + ((found.x + 4) >> 3);
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
        const int at = top + row * job.pitch, present = job.input.samples[at];
        const int warped = between(rows[row], rows[row + 1], rows[row + 2], rows[row + 3], found.y & 7);
        // For a repeat, the last frame's change is made again.
        const int base = is_repeat ? job.last.samples[at] : present;
        job.differences[at] = min(min(warped, base), present) == UNKNOWN ? 0 : warped - base;
        job.warped_earned[at] = job.earned[at + to_nearest];
    }
}

// Every thread finds the same. The first also leaves the usual cost for the next frame.
__device__ bool is_cut(const Job& job) {
    const u32 count = job.costs->count, usual = job.costs->usual, spread = job.limits.spread;
    if (count == 0) return false;
    const u32 before = usual ? usual : spread;
    const u64 total = job.costs->total;
    if (thread_x() == 0 && thread_y() == 0) job.costs->next_usual = (3 * before + (u32)(total / count) + 3) / 4;
    // The mean is rounded down, and must be over half the limit. This spares a division.
    return total >= (u64)(max(spread, 3 * before) / 2 + 1) * count;
}

// One thread for each quad.
extern "C" __global__ void temporal_blend(const Job job) {
    const int quad = thread_x(), y = thread_y(), at = job.index(4 * quad, y);
    if (!job.plane.holds(quad, y)) return;
    const Limits& limits = job.limits;
    const Match block = job.matches[y / BLOCK * job.blocks_x + 4 * quad / BLOCK];
    const int weight = is_cut(job) ? 0 : limits.weight;
    const int deviation = min(block.cost * 11 / 8, limits.spread * 13 / 10) * STEPS / COST_UNITS + ROUNDING;
    const int factors[3] = {limits.scales[0] / deviation, limits.scales[1] / deviation, limits.scales[2] / deviation};
    const Samples input = *(const Samples*)(job.input.samples + at);
    const u32 past_earned = *(const u32*)(job.warped_earned + at);
    Quad grey[1];
    job.plane.load(quad, y, grey);
    Samples result;
    u32 earned = 0;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const i16* around = job.differences + at + i;
        int small = 0, wide = 0, magnitude = 0;
#pragma unroll
        for (int dy = -1; dy <= 1; dy++) {
#pragma unroll
            for (int dx = -WIDE; dx <= WIDE; dx++) {
                const int tap = around[dy * limits.spacing_y * job.pitch + dx * limits.spacing_x] / TAP_DIVISOR;
                wide += tap;
                if (-1 <= dx && dx <= 1) small += tap, magnitude += abs(tap);
            }
        }
        magnitude = max(magnitude, OWN * abs(*around / TAP_DIVISOR));
        const int trust = min(min(DISTRUST_SMALL - deviations(small, factors[0]), DISTRUST_WIDE - deviations(wide, factors[1])),
                              DISTRUST_MAGNITUDE - deviations(magnitude, factors[2]));
        const int own = past_earned >> 8 * i & 255, share = min(max(trust, 0), FULL) * min(weight, own) / FULL;
        const int change = block.is_repeat ? *around : (share * *around + ONE / 2) >> 8;
        const u32 next = block.is_repeat ? own : earned_by(share);
        const bool inside = input.v[i] != UNKNOWN;
        result.v[i] = inside ? known_sample(input.v[i] + change) : UNKNOWN;
        earned |= (inside ? next : 0) << 8 * i;
        if (inside) grey[0][i] = known_grey(grey[0][i] + change * (1.f / STEPS));
    }
    *(Samples*)(job.result.samples + at) = result;
    *(u32*)(job.earned + at) = earned;
    job.plane.store(quad, y, grey[0]);
}
