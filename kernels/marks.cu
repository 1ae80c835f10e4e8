// Takes text, calipers and colour out of a plane's mask. src/scene/marks/reference.rs defines it.
#include "plane.cuh"

// These mirror src/scene/marks/mod.rs.
constexpr int SLACK = 7, VIVID = 32, MIDDLE = 64, HALO = 16;
constexpr int STEPS = 4, STRIDE = 8, REACH = 4, STROKE_MARGIN = 1, COLOUR_MARGIN = 2;

// The bitmaps of the samples, each in rows of whole words.
// The first four have the samples above each of the least odds. In each step of their growth, the
// strokes pass from the first to SPARE, or back.
enum Bitmap { STROKES, LIKELY, POSSIBLE, FAINT, COLOURED, SPARE };
static_assert(STEPS % 2 == 0, "the marks must end in STROKES");

// Mirrors `DeviceChroma` in src/device/cuda/chroma.rs.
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
    u8* coloured;       // for each sample
    u32* bitmaps;
    u32* mask;
    u32* bits;          // the new mask again, in rows of whole 64-bit words
    int width, height;  // in samples
    int cells_x, cells_y;  // with the halo
    int shift;  // from a pixel's place to its sample's
    int tint[2][2];
    float least_odds[4];
    int step;

    __device__ int words() const { return (width + 31) / 32; }
    __device__ u32& word(Bitmap bitmap, int x, int y) const { return bitmaps[(bitmap * height + y) * words() + x]; }
    // A word, and the nearer half of each neighbour.
    __device__ u64 window(Bitmap bitmap, int x, int y) const {
        if ((u32)y >= (u32)height) return 0;
        const u64 left = x > 0 ? word(bitmap, x - 1, y) : 0, right = x + 1 < words() ? word(bitmap, x + 1, y) : 0;
        return left >> 16 | (u64)word(bitmap, x, y) << 16 | right << 48;
    }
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
            job.coloured[row * job.width + column] = off_tint > SLACK;
        }
        features[corner * cells] = level * (1.f / MIDDLE) - 1;
        colour += min(off_tint, VIVID);
    }
    features[4 * cells] = colour * (1.f / 64);
}

// One thread for each sample, so a warp for each word.
extern "C" __global__ void marks_decide(const Job job) {
    const int x = thread_x(), y = thread_y();
    if (y >= job.height) return;
    const bool held = x < job.width;
    const float odds = held ? job.odds[((y % 2 * 2 + x % 2) * job.cells_y + (y + HALO) / 2) * job.cells_x + (x + HALO) / 2] : 0;
#pragma unroll
    for (int bitmap = 0; bitmap <= COLOURED; bitmap++) {
        const bool is_set = held && (bitmap == COLOURED ? job.coloured[y * job.width + x] : odds > job.least_odds[bitmap % 4]);
        const u32 word = __ballot_sync(WHOLE_WARP, is_set);
        if (threadIdx.x == 0) job.word((Bitmap)bitmap, x / 32, y) = word;
    }
}

// A word of a bitmap, with every bit set that is within BY of a set one.
template <int BY> __device__ u32 dilated(const Job& job, Bitmap bitmap, int x, int y) {
    u64 bits = 0, wide = 0;
#pragma unroll
    for (int dy = -BY; dy <= BY; dy++) bits |= job.window(bitmap, x, y + dy);
#pragma unroll
    for (int dx = -BY; dx <= BY; dx++) wide |= bits >> (16 + dx);
    return wide;
}

// One thread for each word of samples. It runs STEPS + 2 times.
extern "C" __global__ void marks_grow(const Job job) {
    const int x = thread_x(), y = thread_y();
    if (x >= job.words() || y >= job.height) return;
    const Bitmap from = job.step % 2 ? SPARE : STROKES, to = job.step % 2 ? STROKES : SPARE;
    u32& word = job.word(to, x, y);
    if (job.step < STEPS) word = dilated<STRIDE>(job, from, x, y) & job.word(POSSIBLE, x, y);
    if (job.step == STEPS - 1) word |= job.word(LIKELY, x, y);
    if (job.step == STEPS) word = dilated<REACH>(job, from, x, y) & job.word(FAINT, x, y);
    if (job.step > STEPS) word = dilated<STROKE_MARGIN>(job, from, x, y) | dilated<COLOUR_MARGIN>(job, COLOURED, x, y);
}

// One thread for each quad, up to the end of each row's last word.
extern "C" __global__ void marks_cut(const Job job) {
    const int quad = thread_x(), y = thread_y(), quads_in_words = (job.plane.width + 63) / 64 * 16;
    if (y >= job.plane.height) return;
    u32 inside = job.plane.inside(quad, y);
    if (inside) {
        const int first = 4 * quad >> job.shift;
        const u32 marks = job.word(STROKES, first / 32, y >> job.shift) >> first % 32;
#pragma unroll
        for (int i = 0; i < 4; i++) inside &= ~((marks >> (i >> job.shift) & 1) << i);
    }
    if (quad < job.plane.quads()) job.mask[y * job.plane.quads() + quad] = inside * 0x00204081u & 0x01010101u;
    u32 word = inside << quad % 8 * 4;
#pragma unroll
    for (int lanes = 1; lanes < 8; lanes *= 2) word |= __shfl_xor_sync(WHOLE_WARP, word, lanes);
    if (quad % 8 == 0 && quad < quads_in_words) job.bits[(y * quads_in_words + quad) / 8] = word;
}
