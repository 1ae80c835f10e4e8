// Gives a grid's samples one strength of noise for the TV flow, and takes that back after it.
// crates/engine/src/stages/tv/reference.rs defines it.
// also: MANY_JOBS
#include "local_noise.cuh"

// These mirror crates/engine/src/stages/tv/mod.rs.
constexpr float MID_GREY = 128.f, EVEN_SPREAD = 3.f;

struct Job {
    Grid grid;
    NoiseMap noise;
    float* smooth;
    float least_spread;
};

template <bool BACK> __device__ void scale(const Job& job) {
    const int x = thread_x(), y = thread_y(), at = job.grid.index(x, y);
    if (x >= job.grid.pitch() || y >= job.grid.height) return;
    const Local local = job.noise.at(x, y);
    const float grey = job.grid.grey[at], unit = fmaxf(local.spread, job.least_spread) * (1 / EVEN_SPREAD);
    const float scaled = fminf(fmaxf(MID_GREY + (grey - local.level) / unit, 1.f), 255.f);
    const float result = BACK ? grey + (job.smooth[at] - scaled) * unit : scaled;
    job.smooth[at] = job.grid.mask[at] ? result : 0.f;
}

// One thread for each sample, and for the padding of its row.
KERNEL(tv_scale, Job) { scale<false>(job); }
KERNEL(tv_scale_back, Job) { scale<true>(job); }
