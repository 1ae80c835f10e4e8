// Scales a grid's samples for the exact TV flow, and takes that back after it.
// also: MANY_JOBS
#include "tv_scale.cuh"

template <bool BACK> __device__ void scale(const Scaling& job) {
    const int x = thread_x(), y = thread_y(), at = job.grid.index(x, y);
    if (x >= job.grid.pitch() || y >= job.grid.height) return;
    const Scaled sample = job.at(x, y);
    const float result = BACK ? sample.grey + (job.smooth[at] - sample.level) * sample.unit : sample.level;
    job.smooth[at] = job.grid.mask[at] ? result : 0.f;
}

// One thread for each sample, and for the padding of its row.
KERNEL(tv_scale, Scaling) { scale<false>(job); }
KERNEL(tv_scale_back, Scaling) { scale<true>(job); }
