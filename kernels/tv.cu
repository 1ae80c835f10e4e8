// Total-variation smoothing: all iterations in one cooperative launch, with one barrier each.
#include "tv_resident.cuh"
#include "tv_streamed.cuh"

#define ENTRY extern "C" __global__ void __launch_bounds__(512, 1)
ENTRY tv_resident_3(const Job job) { resident<3>(job); }
ENTRY tv_resident_4(const Job job) { resident<4>(job); }
ENTRY tv_resident_6(const Job job) { resident<6>(job); }
ENTRY tv_resident_9(const Job job) { resident<9>(job); }
ENTRY tv_streamed(const Job job) { job.plane.is_float ? streamed<Quad>(job) : streamed<u32>(job); }
