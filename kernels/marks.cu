// Takes text, calipers and colour out of a plane's mask. crates/engine/src/scene/marks/reference.rs defines it.
#include "plane.cuh"

// These mirror crates/engine/src/scene/marks/mod.rs.
constexpr int SLACK = 7, VIVID = 32, MIDDLE = 64, HALO = 16;
constexpr int STEPS = 4, STRIDE = 8, REACH = 4, STROKE_MARGIN = 1, COLOUR_MARGIN = 2;
constexpr int SUDDEN = 24, AFRESH = 8;
constexpr float PACE = .08f, MOST_ODDS = 8.f, PLAIN = 3.f;

// The bitmaps of the samples, each in rows of whole words. The first four have the samples above each
// of the least odds. HELD has the last frame's strokes that are not near where a mark has just come or gone.
enum Bitmap { CERTAIN, LIKELY, POSSIBLE, FAINT, COLOURED, HELD };

// Mirrors `DeviceChroma` in crates/engine/src/device/cuda/chroma.rs.
struct Chroma {
    const u8 *u, *v;  // null in a grey format
    const u8* green;  // in RGB, where the other two are red and blue
    int pitch, step;  // in bytes
    int left, top, row_step, across, down;

    // The two components at a pixel of the plane.
    __device__ int2 at(int x, int y) const {
        const int at = ((top + y * row_step) >> down) * pitch + ((left + x) >> across) * step;
        if (green) return {(u[at] + 256 - green[at]) / 2, (v[at] + 256 - green[at]) / 2};
        return {u[at], v[at]};
    }
};

struct Job {
    Plane plane;
    Chroma chroma;
    float* features;    // by channel, row and column of the cells
    const float* odds;  // the same, with a channel for each sample of a cell
    uchar2* seen;       // each sample's level, and whether it is coloured
    u32* bitmaps;
    u32 *past, *memory;  // what the last frame left, or null; and what this one leaves
    u32* mask;
    u32* bits;          // the new mask again, in rows of whole 64-bit words
    int width, height;  // in samples
    int cells_x, cells_y;  // with the halo
    int shift;  // from a pixel's place to its sample's
    int tint[2][2];
    float least_odds[4];

    __device__ int words() const { return (width + 31) / 32; }
    __device__ u32& word(Bitmap bitmap, int x, int y) const { return bitmaps[(bitmap * height + y) * words() + x]; }
    __device__ u32 word_or_none(Bitmap bitmap, int x, int y) const {
        return (u32)x < (u32)words() && (u32)y < (u32)height ? word(bitmap, x, y) : 0;
    }
    __device__ float odds_now(int x, int y) const {
        const float all = odds[((y % 2 * 2 + x % 2) * cells_y + (y + HALO) / 2) * cells_x + (x + HALO) / 2];
        return fminf(fmaxf(all, -MOST_ODDS), MOST_ODDS);
    }
    // A memory is a bitmap of the strokes, and then the samples' recent odds, and their levels.
    __device__ float* recent_odds(u32* memory) const { return (float*)memory + words() * height; }
    __device__ u8* levels(u32* memory) const { return (u8*)(recent_odds(memory) + width * height); }
};

// One thread for each sample of each cell, with a cell's four side by side.
extern "C" __global__ void marks_features(const Job job) {
    const int x = thread_x() / 4, corner = thread_x() % 4, y = thread_y(), cells = job.cells_x * job.cells_y;
    if (x >= job.cells_x || y >= job.cells_y) return;
    const int column = 2 * x + corner % 2 - HALO, row = 2 * y + corner / 2 - HALO, scale = 1 << job.shift;
    int level = MIDDLE, off_tint = 0;
    if ((u32)column < (u32)job.width && (u32)row < (u32)job.height) {
        // Four pixels at a time, so that their loads overlap. A sample that is one pixel counts it four times.
        const int count = max(scale * scale, 4);
        level = count / 2;
        for (int first = 0; first < count; first += 4) {
            int2 at[4];
#pragma unroll
            for (int i = 0; i < 4; i++)
                at[i] = {min(column * scale + (first + i & scale - 1), job.plane.width - 1),
                         min(row * scale + (first + i >> job.shift & scale - 1), job.plane.height - 1)};
#pragma unroll
            for (const int2 pixel : at) level += __float2int_rn(job.plane.grey(pixel.x, pixel.y));
            if (!job.chroma.u) continue;
#pragma unroll
            for (const int2 pixel : at) {
                const int2 c = job.chroma.at(pixel.x, pixel.y);
                off_tint = max(off_tint, max(job.tint[0][0] - c.x, c.x - job.tint[0][1]));
                off_tint = max(off_tint, max(job.tint[1][0] - c.y, c.y - job.tint[1][1]));
            }
        }
        level >>= 2 * max(job.shift, 1);
        job.seen[row * job.width + column] = {(u8)level, off_tint > SLACK};
    }
    int colour = min(off_tint, VIVID);
#pragma unroll
    for (int lanes = 1; lanes < 4; lanes *= 2) colour += __shfl_xor_sync(WHOLE_WARP, colour, lanes);
    float* features = job.features + y * job.cells_x + x;
    features[corner * cells] = level * (1.f / MIDDLE) - 1;
    if (corner == 0) features[4 * cells] = colour * (1.f / 64);
}

// A word, with every bit set that is within BY of a set one in it or in its neighbours.
template <int BY> __device__ u32 widened(u32 left, u32 word, u32 right) {
    u32 wide = word;
#pragma unroll
    for (int by = 1; by <= BY; by++) wide |= __funnelshift_l(left, word, by) | __funnelshift_r(word, right, by);
    return wide;
}

// Whether a mark has just come or gone at a sample. The nearest stands in for one beyond the area, so that no
// load waits behind a branch.
__device__ bool has_changed(const Job& job, int x, int y) {
    const int column = min(max(x, 0), job.width - 1), row = min(max(y, 0), job.height - 1), at = row * job.width + column;
    const float now = job.odds_now(column, row), recent = job.recent_odds(job.past)[at];
    const bool flipped = recent > job.least_odds[LIKELY] ? now <= job.least_odds[POSSIBLE] : now > PLAIN;
    return flipped & abs(job.seen[at].x - job.levels(job.past)[at]) >= SUDDEN & column == x & row == y;
}

// A block of marks_believe has a warp for each row of a column of words.
constexpr int BELIEVE_ROWS = 2 * AFRESH;
static_assert(BELIEVE_ROWS == 16, "see crates/engine/src/scene/marks/cuda.rs");

// This warp's word of the samples that are within AFRESH of a change.
__device__ u32 near_changes(const Job& job) {
    __shared__ u32 rows[2 * BELIEVE_ROWS];
    // The block looks at twice its rows and twice its columns.
    bool changed[2][2];
#pragma unroll
    for (int i = 0; i < 4; i++) changed[i / 2][i % 2] = has_changed(job, thread_x() + (i % 2 ? 16 : -16), thread_y() + (i / 2 ? AFRESH : -AFRESH));
#pragma unroll
    for (int i = 0; i < 2; i++) {
        const u32 left = __ballot_sync(WHOLE_WARP, changed[i][0]), right = __ballot_sync(WHOLE_WARP, changed[i][1]);
        if (threadIdx.x == 0) rows[i * BELIEVE_ROWS + threadIdx.y] = widened<AFRESH>(left << 16, __funnelshift_r(left, right, 16), right >> 16);
    }
    __syncthreads();
    u32 near = rows[threadIdx.y + min(threadIdx.x, 2 * AFRESH)];
#pragma unroll
    for (int lanes = 16; lanes; lanes >>= 1) near |= __shfl_xor_sync(WHOLE_WARP, near, lanes);
    return near;
}

// One thread for each sample.
extern "C" __global__ void __launch_bounds__(32 * BELIEVE_ROWS, 3) marks_believe(const Job job) {
    const int x = min(thread_x(), job.width - 1), y = min(thread_y(), job.height - 1), column = blockIdx.x, at = y * job.width + x;
    const uchar2 seen = job.seen[at];
    float odds = job.odds_now(x, y);
    u32 held = 0;
    if (job.past) {
        const float recent = job.recent_odds(job.past)[at];
        const u32 strokes = job.past[y * job.words() + column], afresh = near_changes(job);
        held = strokes & ~afresh;
        if (!(afresh >> threadIdx.x & 1)) odds = PACE * odds + (1 - PACE) * recent;
    }
    if (y != thread_y()) return;
    const bool exists = x == thread_x();
    if (exists) job.recent_odds(job.memory)[at] = odds, job.levels(job.memory)[at] = seen.x;
#pragma unroll
    for (int bitmap = CERTAIN; bitmap <= COLOURED; bitmap++) {
        const u32 word = __ballot_sync(WHOLE_WARP, exists && (bitmap == COLOURED ? seen.y : odds > job.least_odds[bitmap]));
        if (threadIdx.x == 0) job.word((Bitmap)bitmap, column, y) = word;
    }
    if (threadIdx.x == 0) job.word(HELD, column, y) = held;
}

// A block of marks_cut has a thread for each word of its tile, and of the border from which strokes can
// grow into the tile.
constexpr int CUT_WORDS = 8, CUT_ROWS = 96, BORDER_WORDS = 2, BORDER_ROWS = STEPS * STRIDE + REACH + STROKE_MARGIN;
constexpr int TILE_WORDS = CUT_WORDS - 2 * BORDER_WORDS, TILE_ROWS = CUT_ROWS - 2 * BORDER_ROWS;
static_assert(TILE_WORDS == 4 && TILE_ROWS == 22 && BORDER_ROWS <= 32 * BORDER_WORDS, "see crates/engine/src/scene/marks/cuda.rs");
using Tile = u32[CUT_ROWS][CUT_WORDS];

// This thread's word, with every bit set that is within BY of a set one.
template <int BY> __device__ u32 dilated(u32 word, Tile& tile) {
    const u32 left = __shfl_up_sync(WHOLE_WARP, word, 1), right = __shfl_down_sync(WHOLE_WARP, word, 1);
    tile[threadIdx.y][threadIdx.x] = widened<BY>(threadIdx.x ? left : 0, word, threadIdx.x + 1 < CUT_WORDS ? right : 0);
    // Most tiles have no mark.
    if (!__syncthreads_or(word)) return 0;
#pragma unroll
    for (int dy = -BY; dy <= BY; dy++) word |= tile[min(max((int)threadIdx.y + dy, 0), CUT_ROWS - 1)][threadIdx.x];
    __syncthreads();
    return word;
}

// Grows the strokes, and takes them and the colour out of the mask.
extern "C" __global__ void __launch_bounds__(CUT_WORDS * CUT_ROWS) marks_cut(const Job job) {
    __shared__ Tile tile;
    const int column = threadIdx.x - BORDER_WORDS, row = threadIdx.y - BORDER_ROWS;
    const int x = blockIdx.x * TILE_WORDS + column, y = blockIdx.y * TILE_ROWS + row;
    u32 own[HELD + 1];
#pragma unroll
    for (int bitmap = 0; bitmap <= HELD; bitmap++) own[bitmap] = job.word_or_none((Bitmap)bitmap, x, y);
    u32 strokes = own[CERTAIN];
    for (int step = 0; step < STEPS; step++) strokes = dilated<STRIDE>(strokes, tile) & own[POSSIBLE];
    strokes = (dilated<REACH>(strokes | own[LIKELY], tile) | own[HELD]) & own[FAINT];
    if ((u32)column < TILE_WORDS && (u32)row < TILE_ROWS && x < job.words() && y < job.height)
        job.memory[y * job.words() + x] = strokes;
    const u32 marks = dilated<STROKE_MARGIN>(strokes, tile) | dilated<COLOUR_MARGIN>(own[COLOURED], tile);
    tile[threadIdx.y][threadIdx.x] = marks;
    __syncthreads();

    // From here on, a thread takes quads of pixels, and a warp a run of them in one row.
    const int quads = TILE_WORDS * 8 << job.shift, rows = TILE_ROWS << job.shift;
    const int quads_in_words = (job.plane.width + 63) / 64 * 16;
    // A store could change the mask for all that the compiler knows, so a few loads come first.
    constexpr int AT_ONCE = 4, THREADS = CUT_WORDS * CUT_ROWS;
    for (int first = threadIdx.y * CUT_WORDS + threadIdx.x; first < quads * rows; first += AT_ONCE * THREADS) {
        auto across = [&](int n) { return first + n * THREADS & quads - 1; };
        auto down = [&](int n) { return (u32)(first + n * THREADS) / (TILE_WORDS * 8) >> job.shift; };
        u32 bytes[AT_ONCE];
#pragma unroll
        for (int n = 0; n < AT_ONCE; n++) {
            const int quad = blockIdx.x * quads + across(n), y = blockIdx.y * rows + down(n);
            bytes[n] = job.plane.mask && job.plane.holds(quad, y) ? ((const u32*)job.plane.mask)[y * job.plane.quads() + quad] : 0;
        }
#pragma unroll
        for (int n = 0; n < AT_ONCE; n++) {
            if (down(n) >= rows) break;
            const int quad = blockIdx.x * quads + across(n), y = blockIdx.y * rows + down(n), sample = 4 * across(n) >> job.shift;
            const u32 marked = tile[BORDER_ROWS + (down(n) >> job.shift)][BORDER_WORDS + sample / 32] >> sample % 32;
            u32 inside = job.plane.mask ? Plane::bits(bytes[n]) : job.plane.inside(quad, y);
#pragma unroll
            for (int i = 0; i < 4; i++) inside &= ~((marked >> (i >> job.shift) & 1) << i);
            if (job.plane.holds(quad, y)) job.mask[y * job.plane.quads() + quad] = inside * 0x00204081u & 0x01010101u;
            u32 word = inside << quad % 8 * 4;
#pragma unroll
            for (int lanes = 1; lanes < 8; lanes *= 2) word |= __shfl_xor_sync(WHOLE_WARP, word, lanes);
            if (quad % 8 == 0 && quad < quads_in_words && y < job.plane.height) job.bits[(y * quads_in_words + quad) / 8] = word;
        }
    }
}
