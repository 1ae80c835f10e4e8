// Takes text, calipers and colour out of a plane's mask. src/scene/marks/reference.rs defines it.
#include "plane.cuh"

// These mirror src/scene/marks/mod.rs.
constexpr int SLACK = 7, VIVID = 32, MIDDLE = 64, STROKE_MARGIN = 1, COLOUR_MARGIN = 2;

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
    u8* coloured;       // for each sample, in rows of twice the cells
    u32* mask;
    u32* bits;          // the new mask again, in rows of whole 64-bit words
    int width, height;  // in samples
    int cells_x, cells_y;
    int shift;  // from a pixel's place to its sample's
    int tint[2][2];
};

// One thread for each cell.
extern "C" __global__ void marks_features(const Job job) {
    const int x = thread_x(), y = thread_y(), cells = job.cells_x * job.cells_y, scale = 1 << job.shift;
    if (x >= job.cells_x || y >= job.cells_y) return;
    float* features = job.features + y * job.cells_x + x;
    int colour = 0;
#pragma unroll
    for (int corner = 0; corner < 4; corner++) {
        const int column = 2 * x + (corner & 1), row = 2 * y + (corner >> 1);
        int level = MIDDLE, off_tint = 0;
        if (column < job.width && row < job.height) {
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
        }
        features[corner * cells] = level * (1.f / MIDDLE) - 1;
        job.coloured[row * 2 * job.cells_x + column] = off_tint > SLACK;
        colour += min(off_tint, VIVID);
    }
    features[4 * cells] = colour * (1.f / 64);
}

// One thread for each quad, up to the end of each row's last word.
extern "C" __global__ void marks_cut(const Job job) {
    const int quad = thread_x(), y = thread_y(), quads_in_words = (job.plane.width + 63) / 64 * 16;
    if (y >= job.plane.height) return;
    u32 inside = job.plane.inside(quad, y);
    if (inside) {
        // Bit i is for the sample that is i - COLOUR_MARGIN to the right of the quad's first.
        const int first = 4 * quad >> job.shift, row = y >> job.shift;
        u32 strokes = 0, colours = 0;
#pragma unroll
        for (int dy = -COLOUR_MARGIN; dy <= COLOUR_MARGIN; dy++) {
#pragma unroll
            for (int i = 0; i < 4 + 2 * COLOUR_MARGIN; i++) {
                // The nearest sample stands in for one beyond the grid, and is no further away.
                const int sx = min(max(first + i - COLOUR_MARGIN, 0), job.width - 1);
                const int sy = min(max(row + dy, 0), job.height - 1);
                if (job.chroma.u) colours |= job.coloured[sy * 2 * job.cells_x + sx] << i;
                if (abs(dy) > STROKE_MARGIN) continue;
                strokes |= (job.odds[((sy % 2 * 2 + sx % 2) * job.cells_y + sy / 2) * job.cells_x + sx / 2] > 0) << i;
            }
        }
        const auto near = [](u32 bits, int margin) { return bits >> (COLOUR_MARGIN - margin) & ((2 << 2 * margin) - 1); };
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const int sample = i >> job.shift;
            if (near(strokes >> sample, STROKE_MARGIN) | near(colours >> sample, COLOUR_MARGIN)) inside &= ~(1 << i);
        }
    }
    if (quad < job.plane.quads()) job.mask[y * job.plane.quads() + quad] = inside * 0x00204081u & 0x01010101u;
    u32 word = inside << quad % 8 * 4;
#pragma unroll
    for (int lanes = 1; lanes < 8; lanes *= 2) word |= __shfl_xor_sync(WHOLE_WARP, word, lanes);
    if (quad % 8 == 0 && quad < quads_in_words) job.bits[(y * quads_in_words + quad) / 8] = word;
}
