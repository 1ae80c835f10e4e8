// The Hough transforms. crates/engine/src/stages/hough, lines.rs and circles.rs define them, and every step here
// gives the same bits, so no multiplication may be fused with an addition.
// options: --fmad=false
#include "edges.cuh"

// These mirror those files.
constexpr int GATE = 20, PASSES = 3, PEAK_REACH = 3, FIT_THREADS = 1024, BLOCK_BINS = 8192, LARGEST = 2000;
constexpr float BAND = 5, RESIDUAL_UNIT = 256, SLOPE_UNIT = 1024, ALONG = 1024, AGREES = .883f, WIDE = 7, NARROW = 3;

struct Fit {
    float numbers[4];
    u32 votes;
};

struct Tables {
    Points points;
    const float2* normals;
    u32 *cells, *sums;
    u64* ranking;  // the number of peaks, and then the best of them in order; zero at first, as are the cells
    u64* peaks;
    Fit* fits;
};

struct Plan {
    Tables tables;
    int width, height;
    u32 least_votes, candidates;

    __device__ u64 peak_at(int x, int y) const { return (u64)tables.sums[y * width + x] << 32 | ~(u32)(y * width + x); }
};

extern "C" __global__ void hough_smooth(const Plan plan) {
    const int x = thread_x(), y = thread_y();
    if (x >= plan.width || y >= plan.height) return;
    u32 sum = 0;
#pragma unroll
    for (int tap = 0; tap < 9; tap++) {
        const int column = x + tap % 3 - 1, row = y + tap / 3 - 1;
        if ((u32)column < (u32)plan.width && (u32)row < (u32)plan.height) sum += plan.tables.cells[row * plan.width + column];
    }
    plan.tables.sums[y * plan.width + x] = sum;
}

extern "C" __global__ void hough_peaks(const Plan plan) {
    const int x = thread_x(), y = thread_y();
    if (x >= plan.width || y >= plan.height) return;
    const u64 peak = plan.peak_at(x, y);
    if (peak >> 32 < plan.least_votes) return;
    auto is_beaten = [&](int dx, int dy) { return plan.peak_at(min(max(x + dx, 0), plan.width - 1), min(max(y + dy, 0), plan.height - 1)) > peak; };
    // The nearest rule out most cells.
    if (is_beaten(-1, 0) | is_beaten(1, 0) | is_beaten(0, -1) | is_beaten(0, 1)) return;
    bool beaten = false;
#pragma unroll
    for (int tap = 0; tap < (2 * PEAK_REACH + 1) * (2 * PEAK_REACH + 1); tap++)
        beaten |= is_beaten(tap % (2 * PEAK_REACH + 1) - PEAK_REACH, tap / (2 * PEAK_REACH + 1) - PEAK_REACH);
    if (!beaten) plan.tables.peaks[atomicAdd(plan.tables.ranking, 1ull)] = peak;
}

// A warp counts the peaks that beat its own, and gives up once there are enough.
extern "C" __global__ void hough_rank(const Plan plan) {
    const u32 count = plan.tables.ranking[0];
    for (u32 own = thread_y(); own < count; own += gridDim.y * blockDim.y) {
        const u64 peak = plan.tables.peaks[own];
        u32 rank = 0;
        for (u32 start = 0; start < count && rank < plan.candidates; start += 32 * 16) {
#pragma unroll
            for (u32 i = 0; i < 16; i++) {
                const u32 other = start + 32 * i + threadIdx.x;
                rank += __popc(__ballot_sync(WHOLE_WARP, (other < count ? __ldg(plan.tables.peaks + other) : 0) > peak));
            }
        }
        if (rank < plan.candidates && threadIdx.x == 0) plan.tables.ranking[1 + rank] = peak;
    }
}

// The block's threads share out the pixels.
template <class Visit> __device__ void visit(const Tables& tables, Visit visit) {
    const u32 count = *tables.points.count;
    constexpr int AT_ONCE = 8;
    for (u32 start = threadIdx.x; start < count; start += AT_ONCE * FIT_THREADS) {
        Point points[AT_ONCE];
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++) points[i] = tables.points.list[min(start + i * FIT_THREADS, count - 1)];
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
            if (start + i * FIT_THREADS < count) visit(points[i]);
    }
}

// `term(point, add)` calls add(residual, slopes...) if the pixel counts. Returns the second slope's mean.
template <class Term> __device__ float refine(const Tables& tables, float (&numbers)[3], Term term) {
    constexpr double RIDGE = 100;
    __shared__ u64 totals[PASSES][9];
    __shared__ float solved[4];
    if (threadIdx.x < 9 * PASSES) totals[threadIdx.x / 9][threadIdx.x % 9] = 0;
    __syncthreads();
    for (int pass = 0; pass < PASSES; pass++) {
        long long sums[9] = {};
        visit(tables, [&](Point point) {
            term(point, [&](float residual, float first, float second, float third) {
                const int e = residual * RESIDUAL_UNIT, a = first * SLOPE_UNIT, b = second * SLOPE_UNIT, c = third * SLOPE_UNIT;
                const int products[9] = {a * a, a * b, a * c, b * b, b * c, c * c, a * e, b * e, c * e};
#pragma unroll
                for (int i = 0; i < 9; i++) sums[i] += products[i];
            });
        });
#pragma unroll
        for (int i = 0; i < 9; i++) {
            sums[i] = warp_sum(sums[i]);
            if (threadIdx.x % 32 == 0 && sums[i]) atomicAdd(totals[pass] + i, (u64)sums[i]);
        }
        __syncthreads();
        if (threadIdx.x == 0) {
            auto total = [&](int i) { return (double)(long long)totals[pass][i]; };
            const double aa = total(0) + RIDGE, ab = total(1), ac = total(2), bb = total(3) + RIDGE, bc = total(4), cc = total(5) + RIDGE;
            const double inverse[3][3] = {{bb * cc - bc * bc, ac * bc - ab * cc, ab * bc - ac * bb},
                                          {ac * bc - ab * cc, aa * cc - ac * ac, ab * ac - aa * bc},
                                          {ab * bc - ac * bb, ab * ac - aa * bc, aa * bb - ab * ab}};
            const double determinant = aa * inverse[0][0] + ab * inverse[0][1] + ac * inverse[0][2];
#pragma unroll
            for (int i = 0; i < 3; i++) {
                const double step = (inverse[i][0] * total(6) + inverse[i][1] * total(7) + inverse[i][2] * total(8)) / determinant;
                solved[i] = numbers[i] + (float)step * (SLOPE_UNIT / RESIDUAL_UNIT);
            }
            solved[3] = ab / aa;
        }
        __syncthreads();
#pragma unroll
        for (int i = 0; i < 3; i++) numbers[i] = solved[i];
    }
    return solved[3];
}

// The candidate of this block. Without one, its fit is given no votes.
struct Candidate {
    u32 votes, column, row;

    __device__ explicit Candidate(const Plan& plan) {
        const u64 peak = plan.tables.ranking[1 + blockIdx.x];
        votes = peak >> 32, column = ~(u32)peak % plan.width, row = ~(u32)peak / plan.width;
        if (!votes && threadIdx.x == 0) plan.tables.fits[blockIdx.x] = {};
    }
};

struct Lines {
    Plan plan;
    u32 first_angle;
    float centre_x, centre_y, middle;

    __device__ float across(Point point, float2 normal) const { return (point.x - centre_x) * normal.x + (point.y - centre_y) * normal.y; }
    __device__ float along(Point point, float2 normal) const { return (point.y - centre_y) * normal.x - (point.x - centre_x) * normal.y; }
};

__device__ inline bool agrees(Point point, int angle) { return (u32)(abs((int)point.angle - angle) - GATE - 1) >= 179 - 2 * GATE; }

// A block counts one angle's votes in shared memory.
extern "C" __global__ void __launch_bounds__(FIT_THREADS, 2) lines_vote(const Lines job) {
    __shared__ u32 bins[BLOCK_BINS];
    const int angle = (job.first_angle + blockIdx.y) % 180, first = blockIdx.x * BLOCK_BINS, count = min(job.plan.width - first, BLOCK_BINS);
    const float2 normal = job.plan.tables.normals[angle];
    for (int bin = threadIdx.x; bin < count; bin += FIT_THREADS) bins[bin] = 0;
    __syncthreads();
    visit(job.plan.tables, [&](Point point) {
        if (!agrees(point, angle)) return;
        const u32 bin = (int)(job.across(point, normal) + (job.middle + .5f)) - first;
        if (bin < BLOCK_BINS) atomicAdd(bins + bin, 1);
    });
    __syncthreads();
    for (int bin = threadIdx.x; bin < count; bin += FIT_THREADS) job.plan.tables.cells[blockIdx.y * job.plan.width + first + bin] = bins[bin];
}

extern "C" __global__ void __launch_bounds__(FIT_THREADS) lines_fit(const Lines job) {
    const Candidate peak(job.plan);
    if (!peak.votes) return;
    const int angle = (job.first_angle + peak.row) % 180;
    const float2 normal = job.plan.tables.normals[angle];
    float numbers[3] = {peak.column - job.middle, 0, 0};
    const float mean = refine(job.plan.tables, numbers, [&](Point point, auto add) {
        const float along = job.along(point, normal) * (1 / ALONG), residual = job.across(point, normal) - numbers[0] - numbers[1] * along;
        if (fabsf(residual) <= BAND && agrees(point, angle)) add(residual, 1.f, along, 0.f);
    });
    if (threadIdx.x == 0) job.plan.tables.fits[blockIdx.x] = {{numbers[0], numbers[1], (float)angle, mean}, peak.votes};
}

struct Circles {
    Plan plan;
    int least, most, cell;
    float least_per_radius;
};

// A thread takes a pixel at a time.
extern "C" __global__ void circles_vote(const Circles job) {
    const Tables& tables = job.plan.tables;
    const int steps = (job.most - job.least + job.cell / 2) / job.cell + 1;
    const float cell = job.cell, nearest = job.least / cell;
    const u32 count = *tables.points.count;
    for (u32 start = 32 * thread_y(); start < count; start += 32 * gridDim.y * blockDim.y) {
        const Point point = tables.points.list[min(start + threadIdx.x, count - 1)];
        const float2 normal = tables.normals[point.angle];
        const float x = (point.x + .5f) / cell + 1, y = (point.y + .5f) / cell + 1;
        if (start + threadIdx.x >= count) return;
        for (int step = 0; step < 2 * steps; step++) {
            const float distance = (step & 1 ? 1 : -1) * (nearest + (step >> 1));
            const u32 column = (int)(x + distance * normal.x) - 1, row = (int)(y + distance * normal.y) - 1;
            if (column < job.plan.width && row < job.plan.height) atomicAdd(tables.cells + row * job.plan.width + column, 1);
        }
    }
}

// Calls found(distance, dx, dy) if the pixel is from `near` to `far` away from (x, y), and its gradient agrees.
template <class Found> __device__ void radial(const Tables& tables, Point point, float x, float y, float near, float far, Found found) {
    const float dx = point.x - x, dy = point.y - y, square = dx * dx + dy * dy;
    if (!(square >= near * near && square <= far * far)) return;
    const float2 normal = tables.normals[point.angle];
    const float along = dx * normal.x + dy * normal.y;
    if (along * along > AGREES * square) found(sqrtf(square), dx, dy);
}

// Returns the radius, and its pixels.
template <class Near> __device__ int2 best_radius(const Tables& tables, Near is_near, float x, float y, int least, int most, int slack) {
    __shared__ u32 counts[LARGEST + LARGEST / 16];
    __shared__ u64 best;
    __syncthreads();
    for (int radius = threadIdx.x; radius <= most + slack; radius += FIT_THREADS) counts[radius] = 0;
    if (threadIdx.x == 0) best = 0;
    __syncthreads();
    visit(tables, [&](Point point) {
        radial(tables, point, x, y, max(least - slack - 1, 0), most + slack + .4f, [&](float distance, float, float) {
            if (is_near(point)) atomicAdd(counts + (int)(distance + .5f), 1);
        });
    });
    __syncthreads();
    auto count = [&](int radius) {
        u32 sum = 0;
        for (int other = max(radius - slack, 0); other <= radius + slack; other++) sum += counts[other];
        return sum;
    };
    for (int radius = least + threadIdx.x; radius <= most; radius += FIT_THREADS)
        atomicMax(&best, (u64)__float_as_uint((float)count(radius) / (radius + 8)) << 32 | radius);
    __syncthreads();
    return {(int)best, (int)count((int)best)};
}

extern "C" __global__ void __launch_bounds__(FIT_THREADS) circles_fit(const Circles job) {
    Tables tables = job.plan.tables;
    const Candidate peak(job.plan);
    if (!peak.votes) return;
    const float x = (peak.column + .5f) * job.cell - .5f, y = (peak.row + .5f) * job.cell - .5f, reach = job.most + 4 * job.cell + 2 * BAND;
    auto is_near = [&](Point point) { return fmaxf(fabsf(point.x - x), fabsf(point.y - y)) <= reach; };
    // If they fit, the pixels near it are gathered once, and the passes read only those.
    constexpr u32 ROOM = 4096;
    __shared__ Point near[ROOM];
    __shared__ u32 count;
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    visit(tables, [&](Point point) {
        if (const u32 at = is_near(point) ? atomicAdd(&count, 1) : ROOM; at < ROOM) near[at] = point;
    });
    __syncthreads();
    if (count <= ROOM) tables.points = {near, &count};

    const int2 first = best_radius(tables, is_near, x, y, job.least, job.most, job.cell);
    Fit best = {};
    for (int attempt = 0; attempt < 2 && first.y >= job.least_per_radius * first.x; attempt++) {
        float numbers[3] = {x, y, (float)first.x};
        const float band = fminf(fmaxf(attempt ? NARROW : WIDE, job.cell), numbers[2] / 2);
        refine(tables, numbers, [&](Point point, auto add) {
            radial(tables, point, numbers[0], numbers[1], numbers[2] - band, numbers[2] + band, [&](float distance, float dx, float dy) {
                if (is_near(point)) add(distance - numbers[2], dx / distance, dy / distance, 1.f);
            });
        });
        const int whole = numbers[2] + .5f;
        const bool is_in_range = whole >= job.least - 1 && whole <= job.most + 1;
        const u32 votes = is_in_range ? best_radius(tables, is_near, numbers[0], numbers[1], max(whole - 4, 1), whole + 4, 1).y : 0;
        if (8 * votes > 9 * best.votes) best = {{numbers[0], numbers[1], numbers[2], 0}, votes};
    }
    if (threadIdx.x == 0) tables.fits[blockIdx.x] = best;
}
