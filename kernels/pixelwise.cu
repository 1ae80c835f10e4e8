// The stages that look at each pixel by itself: levels, threshold, kmeans and features.
#define MANY_SLICES
#include "plane.cuh"

// Changes each pixel of the region in place, with one thread for each quad.
template <class Change> __device__ void change(const Plane& plane, Change changed) {
    const u32 inside = plane.inside(thread_x(), thread_y());
    if (!inside) return;
    Quad grey[1];
    plane.load(thread_x(), thread_y(), grey);
#pragma unroll
    for (int i = 0; i < 4; i++)
        if (inside >> i & 1) grey[0][i] = changed(grey[0][i]);
    plane.store(thread_x(), thread_y(), grey[0]);
}

struct Job {
    Plane plane;
    float numbers[3];
};

extern "C" __global__ void levels(const Job job) {
    const float black = job.numbers[0], gain = job.numbers[1], power = job.numbers[2];
    change(job.plane, [=](float grey) {
        const float share = __saturatef((grey - black) * gain);
        return 255 * (power == 1 ? share : powf(share, power));
    });
}

extern "C" __global__ void threshold(const Job job) {
    change(job.plane, [&](float grey) { return grey > job.numbers[0] ? 255.f : 0.f; });
}

struct Histogram {
    Plane plane;
    u32* counts;     // of each whole level; zero at the launch
    float* centres;  // of each whole level's class
    int classes;

    // Each slice has tables of its own.
    static __device__ int at(int level) { return 256 * blockIdx.z + level; }
};

// Blocks of 256 threads, with each warp striding over the rows.
extern "C" __global__ void histogram(const Histogram job) {
    __shared__ u32 counts[256];
    const int thread = threadIdx.y * 32 + threadIdx.x;
    counts[thread] = 0;
    __syncthreads();
#pragma unroll 4
    for (int y = thread_y(); y < job.plane.height; y += gridDim.y * blockDim.y) {
        Quad grey[1];
        job.plane.load(thread_x(), y, grey);
        const u32 inside = job.plane.inside(thread_x(), y);
#pragma unroll
        for (int i = 0; i < 4; i++)
            if (inside >> i & 1) atomicAdd(counts + min((u32)whole_level(grey[0][i]), 255u), 1);
    }
    __syncthreads();
    if (counts[thread]) atomicAdd(job.counts + job.at(thread), counts[thread]);
}

// Lloyd's iterations on the histogram, as in crates/engine/src/stages/kmeans.rs. One warp, with a lane for each class.
extern "C" __global__ void kmeans_classes(const Histogram job) {
    constexpr int MOST_ROUNDS = 256;
    __shared__ u64 pixels[257], totals[257];  // below each level
    const int lane = threadIdx.x;
    for (int level = lane; level < 256; level += 32) pixels[level + 1] = job.counts[job.at(level)];
    __syncwarp();
    int low = 255, high = 0;
    if (lane == 0) {
        u64 count = pixels[0] = 0, total = totals[0] = 0;
        for (int level = 0; level < 256; level++) {
            const u64 here = pixels[level + 1];
            if (here) low = min(low, level), high = level;
            pixels[level + 1] = count += here;
            totals[level + 1] = total += here * level;
        }
    }
    __syncwarp();
    low = __shfl_sync(WHOLE_WARP, low, 0), high = __shfl_sync(WHOLE_WARP, high, 0);
    double centre = (double)(2 * job.classes * low + (2 * lane + 1) * (high - low)) / (2 * job.classes);
    int start, end = -1;
    for (int round = 0; round < MOST_ROUNDS; round++) {
        const double next = __shfl_down_sync(WHOLE_WARP, centre, 1);
        const int before = end;
        end = lane + 1 < job.classes ? (int)((centre + next) / 2) + 1 : 256;
        start = __shfl_up_sync(WHOLE_WARP, end, 1) * (lane > 0);
        if (__all_sync(WHOLE_WARP, end == before)) break;
        if (pixels[end] > pixels[start]) centre = (double)(totals[end] - totals[start]) / (pixels[end] - pixels[start]);
    }
    for (int level = start; level < end; level++) job.centres[job.at(level)] = centre;
}

extern "C" __global__ void kmeans(const Histogram job) {
    change(job.plane, [&](float grey) { return job.centres[job.at(min((u32)whole_level(grey), 255u))]; });
}
