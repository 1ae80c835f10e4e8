// Total-variation smoothing: all iterations in one cooperative launch, with one barrier each.
// also: MANY_JOBS
#include "tv_resident.cuh"
#include "tv_streamed.cuh"

#define ENTRY(NAME) KERNEL(NAME, Job, __launch_bounds__(512, 1))
ENTRY(tv_resident_3) { resident<3>(job); }
ENTRY(tv_resident_4) { resident<4>(job); }
ENTRY(tv_resident_6) { resident<6>(job); }
ENTRY(tv_resident_9) { resident<9>(job); }
ENTRY(tv_streamed) { job.plane.is_float ? streamed<Quad>(job) : streamed<u32>(job); }
