// Canny's edges. crates/engine/src/ops/edges/reference.rs defines them.
#include "edges.cuh"
#include "grid_sum.cuh"
#include "window.cuh"

// These mirror crates/engine/src/ops/edges.
constexpr float TAN_22 = 13573.f / 32768, BLUR_UNIT = 256;
constexpr int CREST_ROWS = 6, LINK_ROWS = 32;

struct Edges {
    u8* levels;  // blurred, in rows of whole quads
    u64 *weak, *strong;
    int width, height;

    __device__ int quads() const { return (width + 3) >> 2; }
    __device__ int words() const { return (width + 63) >> 6; }
};

// A quad of any row, with the nearest pixel repeated beyond either side of the frame.
template <class Load> __device__ Quad clamped(int width, int quad, Load load) {
    const int last = (width - 1) >> 2;
    Quad levels = load(min(max(quad, 0), last));
    if (quad < 0) return {levels[0], levels[0], levels[0], levels[0]};
    if (quad < last) return levels;
#pragma unroll
    for (int i = 1; i < 4; i++) levels[i] = 4 * last + i < width ? levels[i] : levels[i - 1];
    return quad == last ? levels : Quad{levels[3], levels[3], levels[3], levels[3]};
}

struct Blur {
    Edges edges;
    Plane plane;
    Taps taps;
};

extern "C" __global__ void __launch_bounds__(32 * WARPS) edges_blur(const __grid_constant__ Blur job) {
    const Column at(job.taps.reach);
    Quad sums[ROWS][1];
    separable(job.taps, at, [&](int y, Quad (&levels)[1]) {
        levels[0] = clamped(job.plane.width, at.quad, [&](int quad) {
            job.plane.load(quad, y, levels);
            return Quad{whole_level(levels[0][0]), whole_level(levels[0][1]), whole_level(levels[0][2]), whole_level(levels[0][3])};
        });
    }, sums);
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
        u32 bytes = 0;
#pragma unroll
        for (int i = 0; i < 4; i++) bytes |= (u32)(sums[row][0][i] * (1 / BLUR_UNIT / BLUR_UNIT) + .5f) << 8 * i;
        if (at.owner && job.plane.holds(at.quad, at.y + row)) ((u32*)job.edges.levels)[(at.y + row) * job.edges.quads() + at.quad] = bytes;
    }
}

struct Crests {
    Edges edges;
    float low, high;  // squares
};

// A warp makes 30 quads of each of its rows. Pairs of lanes write a byte of each bitmap.
extern "C" __global__ void __launch_bounds__(32 * WARPS) edges_crests(const Crests job) {
    const Edges& edges = job.edges;
    const int lane = threadIdx.x, quad = blockIdx.x * 30 + lane - 1, top = thread_y() * CREST_ROWS;
    u32 bytes[CREST_ROWS + 4];
#pragma unroll
    for (int row = 0; row < CREST_ROWS + 4; row++)
        bytes[row] = ((const u32*)edges.levels)[min(max(top + row - 2, 0), edges.height - 1) * edges.quads() + min(max(quad, 0), edges.quads() - 1)];
    // Each has a pixel more on either side.
    float levels[CREST_ROWS + 4][6], squares[CREST_ROWS + 2][6];
    Quad across[CREST_ROWS + 2], down[CREST_ROWS + 2];
    auto widen = [](float (&wide)[6]) {
        wide[0] = __shfl_up_sync(WHOLE_WARP, wide[4], 1);
        wide[5] = __shfl_down_sync(WHOLE_WARP, wide[1], 1);
    };
#pragma unroll
    for (int row = 0; row < CREST_ROWS + 4; row++) {
        const u32 four = bytes[row];
        const Quad own = clamped(edges.width, quad, [&](int) {
            return Quad{Plane::byte(four, 0), Plane::byte(four, 1), Plane::byte(four, 2), Plane::byte(four, 3)};
        });
#pragma unroll
        for (int i = 0; i < 4; i++) levels[row][i + 1] = own[i];
        widen(levels[row]);
        if (row < 2) continue;

        const int made = row - 2;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const float *a = levels[made] + i, *b = levels[made + 1] + i, *c = levels[row] + i;
            const float falling = c[2] - a[0], rising = a[2] - c[0];
            const float run = across[made][i] = 2 * (b[2] - b[0]) + falling + rising;
            const float rise = down[made][i] = 2 * (c[1] - a[1]) + falling - rising;
            const bool held = (u32)(top + made - 1) < (u32)edges.height && (u32)(4 * quad + i) < (u32)edges.width;
            squares[made][i + 1] = held ? run * run + rise * rise : 0.f;
        }
        widen(squares[made]);
        if (made < 2) continue;

        u32 bits = 0;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const float *a = squares[made - 2] + i, *b = squares[made - 1] + i, *c = squares[made] + i;
            const float run = fabsf(across[made - 1][i]), rise = fabsf(down[made - 1][i]), limit = run * TAN_22;
            // Squares are whole, so the half turns "at least" into "more than".
            const float slanted = across[made - 1][i] * down[made - 1][i] < 0 ? fmaxf(a[2], c[0]) : fmaxf(a[0], c[2]);
            const float rival = rise < limit ? fmaxf(b[0], b[2] - .5f) : rise - 2 * run > limit ? fmaxf(a[1], c[1] - .5f) : slanted;
            bits |= (b[1] > fmaxf(rival, job.low)) << i | (b[1] > fmaxf(rival, job.high)) << (i + 8);
        }
        bits |= __shfl_down_sync(WHOLE_WARP, bits, 1) << 4;
        const int y = top + made - 2;
        if (lane % 2 && lane < 31 && y < edges.height && quad < 16 * edges.words()) {
            ((u8*)edges.weak)[8 * y * edges.words() + quad / 2] = bits;
            ((u8*)edges.strong)[8 * y * edges.words() + quad / 2] = bits >> 8;
        }
    }
}

struct KeepOff {
    Edges edges;
    const u8* mask;
    u64* near;  // a bitmap to work in
    int reach;
};

// Marks the pixels that are near to one outside the region in their own row. One thread for each word.
extern "C" __global__ void edges_near_outside(const KeepOff job) {
    const Edges& edges = job.edges;
    const int word = thread_x(), y = thread_y();
    if (word >= edges.words() || y >= edges.height) return;
    u64 outside[3] = {};
#pragma unroll
    for (int i = 8; i < 40; i++) {
        const int quad = 16 * (word - 1) + i;
        if ((u32)quad >= (u32)edges.quads()) continue;
        const u32 inside = (((const u32*)job.mask)[y * edges.quads() + quad] * 0x01020408u) >> 24;
        outside[i / 16] |= (u64)(~inside & 15u >> max(4 * quad + 4 - edges.width, 0)) << 4 * (i % 16);
    }
    u64 near = outside[1];
    for (int by = 1; by <= job.reach; by++) near |= outside[1] << by | outside[1] >> by | outside[0] >> (64 - by) | outside[2] << (64 - by);
    job.near[y * edges.words() + word] = near;
}

extern "C" __global__ void edges_keep_off(const KeepOff job) {
    const Edges& edges = job.edges;
    const int word = thread_x(), y = thread_y();
    if (word >= edges.words() || y >= edges.height) return;
    u64 near = 0;
    for (int row = max(y - job.reach, 0); row <= min(y + job.reach, edges.height - 1); row++) near |= job.near[row * edges.words() + word];
    edges.weak[y * edges.words() + word] &= ~near;
    edges.strong[y * edges.words() + word] &= ~near;
}

struct Link {
    Edges edges;
    u64* tallies;  // three, zero at the launch
};

// The bits of `path` that a carry reaches from `seeds`, which lie on it.
__device__ u64 flood_up(u64 seeds, u64 path) { return (path + seeds ^ path) & path | seeds; }

// Hysteresis, in a cooperative launch. A warp takes a tile of one word by 32 rows to its end, and
// the whole grid goes round again for as long as any tile's rim grew.
extern "C" __global__ void __launch_bounds__(1024, 1) edges_link(const Link job) {
    const Edges& edges = job.edges;
    const int lane = threadIdx.x & 31, words = edges.words(), tiles = words * ((edges.height + LINK_ROWS - 1) / LINK_ROWS);
    for (int round = 0;; round++) {
        float grew[1] = {};
        for (int tile = (threadIdx.x >> 5) * gridDim.x + blockIdx.x; tile < tiles; tile += gridDim.x * (blockDim.x >> 5)) {
            const int word = tile % words, y = tile / words * LINK_ROWS + lane;
            auto strong_at = [&](int word, int y) {
                return (u32)word < (u32)words && (u32)y < (u32)edges.height ? __ldcg(edges.strong + y * words + word) : 0;
            };
            // A row as its neighbours in other rows see it: widened, and with the next words' nearest bits.
            auto widened = [](u64 own, u64 sides) { return own | own << 1 | own >> 1 | sides; };
            auto sides = [&](int y) { return strong_at(word - 1, y) >> 63 | strong_at(word + 1, y) << 63; };
            const int beyond = lane == 0 ? y - 1 : lane == LINK_ROWS - 1 ? y + 1 : -1;
            const u64 weak = y < edges.height ? edges.weak[y * words + word] : 0, before = strong_at(word, y);
            const u64 own_sides = sides(y), outer = widened(strong_at(word, beyond), sides(beyond));
            u64 strong = before, last;
            do {
                last = strong;
                const u64 wide = widened(strong, own_sides);
                const u64 seeds = (wide | outer | __shfl_up_sync(WHOLE_WARP, wide, 1) | __shfl_down_sync(WHOLE_WARP, wide, 1)) & weak;
                strong = flood_up(seeds, weak) | __brevll(flood_up(__brevll(seeds), __brevll(weak)));
            } while (__any_sync(WHOLE_WARP, strong != last));
            if (strong != before) edges.strong[y * words + word] = strong;
            if ((strong ^ before) & (beyond >= 0 ? ~0ull : 1ull << 63 | 1)) grew[0] = 1;
        }
        if (blockIdx.x == 0 && threadIdx.x == 0) job.tallies[(round + 1) % 3] = 0;
        grid_sum(grew, job.tallies + round % 3);
        if (grew[0] == 0) return;
    }
}

struct Draw {
    Edges edges;
    Plane plane;
};

// Makes the edges white, with one thread for each quad.
extern "C" __global__ void edges_draw(const Draw job) {
    const int quad = thread_x(), y = thread_y();
    if (!job.plane.holds(quad, y)) return;
    const u32 bits = job.edges.strong[y * job.edges.words() + quad / 16] >> 4 * (quad % 16) & 15;
    if (!bits) return;
    Quad grey[1];
    job.plane.load(quad, y, grey);
#pragma unroll
    for (int i = 0; i < 4; i++) grey[0][i] = bits >> i & 1 ? 255.f : grey[0][i];
    job.plane.store(quad, y, grey[0]);
}

struct List {
    Edges edges;
    Points points;  // the count is zero at the launch
    int row_step;
    u8 arctangents[68];
};

// One thread for each 16 pixels.
extern "C" __global__ void edges_list(const __grid_constant__ List job) {
    const Edges& edges = job.edges;
    const int part = thread_x(), y = thread_y();
    u32 bits = part < 4 * edges.words() && y < edges.height ? ((const unsigned short*)edges.strong)[4 * y * edges.words() + part] : 0;
    u32 end = __popc(bits), start = 0;
#pragma unroll
    for (int by = 1; by < 32; by *= 2) end += __shfl_up_sync(WHOLE_WARP, end, by) * (threadIdx.x >= by);
    if (threadIdx.x == 31 && end) start = atomicAdd(job.points.count, end);
    end += __shfl_sync(WHOLE_WARP, start, 31);
    for (; bits; bits &= bits - 1) {
        const int x = 16 * part + __ffs(bits) - 1;
        auto p = [&](int dx, int dy) -> int {
            return edges.levels[4 * edges.quads() * min(max(y + dy, 0), edges.height - 1) + min(max(x + dx, 0), edges.width - 1)];
        };
        const int falling = p(1, 1) - p(-1, -1), rising = p(1, -1) - p(-1, 1);
        const int across = 2 * (p(1, 0) - p(-1, 0)) + falling + rising, down = 2 * (p(0, 1) - p(0, -1)) + falling - rising;
        const u32 run = abs(across) * job.row_step, rise = abs(down);
        u32 angle = job.arctangents[64 * min(run, rise) / max(run, rise)];
        angle = rise > run ? 90 - angle : angle;
        job.points.list[--end] = {(unsigned short)x, (unsigned short)(y * job.row_step), (across ^ down) < 0 ? (180 - angle) % 180 : angle};
    }
}
