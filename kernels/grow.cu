// Region growing as union-find over the runs of ones in each word of a mask, with a thread for each
// word. A front that moved one voxel at a time would take a launch for each voxel of a spiral.
#include "basics.cuh"

struct Job {
    u64* words;        // the voxels in range, and in the end those of the region
    u32* parents;      // of each node; never greater than the node
    const u64* seeds;  // numbers of bits
    u32 len, row, slice;  // in words
    u32 seed_count;
};

// The node that all seeds join. As the least, it stays a root.
constexpr u32 REGION = 0;

__device__ u32 thread() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ int lowest(u64 bits) { return __ffsll(bits) - 1; }
__device__ u64 run_starts(u64 word) { return word & ~(word << 1); }

// The node of the run that holds `bit`. Runs start at least two bits apart, so 32 nodes serve a word.
__device__ u32 node(const Job& job, u32 at, int bit) {
    const int start = 63 - __clzll(run_starts(job.words[at]) & ~0ull >> (63 - bit));
    return 1 + at * 32 + start / 2;
}

// Shortens the path as it goes. That races with other threads, but harmlessly: it writes only to
// nodes that are no longer roots, and only ever one of their ancestors.
__device__ u32 root(volatile u32* parents, u32 node) {
    for (u32 parent = parents[node]; parent != node;) {
        const u32 grandparent = parents[parent];
        if (grandparent != parent) parents[node] = grandparent;
        node = parent;
        parent = grandparent;
    }
    return node;
}

__device__ void join(u32* parents, u32 a, u32 b) {
    while ((a = root(parents, a)) != (b = root(parents, b))) {
        const u32 greater = max(a, b);
        if (atomicCAS(parents + greater, greater, min(a, b)) == greater) return;
    }
}

extern "C" __global__ void grow_begin(const Job job) {
    const u32 at = thread();
    if (at == 0) job.parents[REGION] = REGION;
    if (at >= job.len) return;
    for (u64 starts = run_starts(job.words[at]); starts; starts &= starts - 1) {
        const u32 run = node(job, at, lowest(starts));
        job.parents[run] = run;
    }
}

// Joins the runs of two words that lie side by side, once for each stretch along which they touch.
__device__ void join_beside(const Job& job, u32 at, u32 other) {
    for (u64 starts = run_starts(job.words[at] & job.words[other]); starts; starts &= starts - 1)
        join(job.parents, node(job, at, lowest(starts)), node(job, other, lowest(starts)));
}

extern "C" __global__ void grow_join(const Job job) {
    const u32 at = thread();
    if (at >= job.len) return;
    if (at % job.row && job.words[at] & job.words[at - 1] >> 63)
        join(job.parents, node(job, at, 0), node(job, at - 1, 63));
    if (at % job.slice >= job.row) join_beside(job, at, at - job.row);
    if (at >= job.slice) join_beside(job, at, at - job.slice);
}

extern "C" __global__ void grow_seed(const Job job) {
    if (thread() >= job.seed_count) return;
    const u64 seed = job.seeds[thread()];
    join(job.parents, REGION, node(job, seed / 64, seed % 64));
}

extern "C" __global__ void grow_keep(const Job job) {
    const u32 at = thread();
    if (at >= job.len) return;
    const u64 word = job.words[at];
    u64 kept = 0;
    for (u64 starts = run_starts(word); starts; starts &= starts - 1) {
        const int start = lowest(starts);
        // Adding its first bit clears a run.
        if (root(job.parents, node(job, at, start)) == REGION) kept |= word & ~(word + (1ull << start));
    }
    job.words[at] = kept;
}
