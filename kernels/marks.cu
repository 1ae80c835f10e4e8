// Takes text, calipers and colour out of a plane's mask. crates/engine/src/scene/marks/reference.rs defines it.
#include "plane.cuh"

// These mirror crates/engine/src/scene/marks/mod.rs.
constexpr int SLACK = 7, VIVID = 32, MIDDLE = 64, HALO = 16;
constexpr int STEPS = 4, STRIDE = 8, REACH = 4, STROKE_MARGIN = 1, COLOUR_MARGIN = 2;
constexpr int SUDDEN = 24, AFRESH = 8;
constexpr float PACE = .08f, MOST_ODDS = 8.f, PLAIN = 3.f;

// The bitmaps of the samples, each in rows of whole words. The first four have the samples above each
// of the least odds. CHANGED is where a mark has just come or gone, and HELD has the last frame's
// strokes that are not near such a place.
enum Bitmap { CERTAIN, LIKELY, POSSIBLE, FAINT, COLOURED, CHANGED, HELD };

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

// One thread for each cell.
extern "C" __global__ void marks_features(const Job job) {
    const int x = thread_x(), y = thread_y(), cells = job.cells_x * job.cells_y, scale = 1 << job.shift;
    if (x >= job.cells_x || y >= job.cells_y) return;
    float* features = job.features + y * job.cells_x + x;
    int colour = 0;
#pragma unroll
    for (int corner = 0; corner < 4; corner++) {
        const int column = 2 * x + (corner & 1) - HALO, row = 2 * y + (corner >> 1) - HALO;
        int level = MIDDLE, off_tint = 0;
        if ((u32)column < (u32)job.width && (u32)row < (u32)job.height) {
            level = scale * scale / 2;
            for (int i = 0; i < scale * scale; i++) {
                const int px = min(column * scale + (i & (scale - 1)), job.plane.width - 1);
                const int py = min(row * scale + (i >> job.shift), job.plane.height - 1);
                level += __float2int_rn(job.plane.grey(px, py));
                if (!job.chroma.u) continue;
                const int2 c = job.chroma.at(px, py);
                off_tint = max(off_tint, max(job.tint[0][0] - c.x, c.x - job.tint[0][1]));
                off_tint = max(off_tint, max(job.tint[1][0] - c.y, c.y - job.tint[1][1]));
            }
            level >>= 2 * job.shift;
            job.seen[row * job.width + column] = {(u8)level, off_tint > SLACK};
        }
        features[corner * cells] = level * (1.f / MIDDLE) - 1;
        colour += min(off_tint, VIVID);
    }
    features[4 * cells] = colour * (1.f / 64);
}

// One thread for each sample, so a warp for each word.
extern "C" __global__ void marks_compare(const Job job) {
    const int x = thread_x(), y = thread_y(), at = y * job.width + min(x, job.width - 1);
    if (y >= job.height) return;
    const uchar2 seen = job.seen[at];
    bool changed = false;
    if (job.past && x < job.width) {
        const float now = job.odds_now(x, y), recent = job.recent_odds(job.past)[at];
        const bool flipped = recent > job.least_odds[LIKELY] ? now <= job.least_odds[POSSIBLE] : now > PLAIN;
        changed = flipped & abs(seen.x - job.levels(job.past)[at]) >= SUDDEN;
    }
    job.levels(job.memory)[at] = seen.x;
    const u32 words[] = {__ballot_sync(WHOLE_WARP, x < job.width && seen.y), __ballot_sync(WHOLE_WARP, changed)};
    if (threadIdx.x == 0) job.word(COLOURED, x / 32, y) = words[0], job.word(CHANGED, x / 32, y) = words[1];
}

// A word, with every bit set that is within BY of a set one in it or in its neighbours.
template <int BY> __device__ u32 widened(u32 left, u32 word, u32 right) {
    u32 wide = word;
#pragma unroll
    for (int by = 1; by <= BY; by++) wide |= __funnelshift_l(left, word, by) | __funnelshift_r(word, right, by);
    return wide;
}

// One thread for each sample.
extern "C" __global__ void marks_believe(const Job job) {
    const int x = thread_x(), y = thread_y(), column = x / 32, at = y * job.width + x;
    if (y >= job.height) return;
    // Each lane looks along one of the rows that are near.
    const int row = threadIdx.x <= 2 * AFRESH ? y + (int)threadIdx.x - AFRESH : -1;
    auto changed = [&](int by) { return job.word_or_none(CHANGED, column + by, row); };
    u32 afresh = job.past ? widened<AFRESH>(changed(-1), changed(0), changed(1)) : WHOLE_WARP;
#pragma unroll
    for (int lanes = 16; lanes; lanes >>= 1) afresh |= __shfl_xor_sync(WHOLE_WARP, afresh, lanes);

    float odds = -MOST_ODDS;
    if (x < job.width) {
        odds = job.odds_now(x, y);
        if (!(afresh >> threadIdx.x & 1)) odds = PACE * odds + (1 - PACE) * job.recent_odds(job.past)[at];
        job.recent_odds(job.memory)[at] = odds;
    }
#pragma unroll
    for (int bitmap = CERTAIN; bitmap <= FAINT; bitmap++) {
        const u32 word = __ballot_sync(WHOLE_WARP, odds > job.least_odds[bitmap]);
        if (threadIdx.x == 0) job.word((Bitmap)bitmap, column, y) = word;
    }
    if (threadIdx.x == 0) job.word(HELD, column, y) = job.past ? job.past[y * job.words() + column] & ~afresh : 0;
}

// A block of marks_cut has a thread for each word of its tile, and of the border from which strokes can
// grow into the tile.
constexpr int CUT_WORDS = 8, CUT_ROWS = 128, BORDER_WORDS = 2, BORDER_ROWS = STEPS * STRIDE + REACH + STROKE_MARGIN;
constexpr int TILE_WORDS = CUT_WORDS - 2 * BORDER_WORDS, TILE_ROWS = CUT_ROWS - 2 * BORDER_ROWS;
static_assert(TILE_WORDS == 4 && TILE_ROWS == 54 && BORDER_ROWS <= 32 * BORDER_WORDS, "see crates/engine/src/scene/marks/cuda.rs");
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
#pragma unroll 4
    for (int item = threadIdx.y * CUT_WORDS + threadIdx.x; item < quads * rows; item += CUT_WORDS * CUT_ROWS) {
        const int across = item & quads - 1, down = item / (TILE_WORDS * 8) >> job.shift;
        const int quad = blockIdx.x * quads + across, y = blockIdx.y * rows + down, first = 4 * across >> job.shift;
        const u32 marked = tile[BORDER_ROWS + (down >> job.shift)][BORDER_WORDS + first / 32] >> first % 32;
        u32 inside = job.plane.inside(quad, y);
#pragma unroll
        for (int i = 0; i < 4; i++) inside &= ~((marked >> (i >> job.shift) & 1) << i);
        if (job.plane.holds(quad, y)) job.mask[y * job.plane.quads() + quad] = inside * 0x00204081u & 0x01010101u;
        u32 word = inside << quad % 8 * 4;
#pragma unroll
        for (int lanes = 1; lanes < 8; lanes *= 2) word |= __shfl_xor_sync(WHOLE_WARP, word, lanes);
        if (quad % 8 == 0 && quad < quads_in_words && y < job.plane.height) job.bits[(y * quads_in_words + quad) / 8] = word;
    }
}
