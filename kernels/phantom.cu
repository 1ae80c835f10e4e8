// The breast phantom's octrees. The tests follow crates/lab/src/phantom/octree/node.rs step for step, and are
// all in integers, so the CPU and the GPU agree to the bit.
//
// A level takes three launches: classify gives each child a code and counts the splits of each
// block, scan turns the counts into places, and split writes the next level's parents there.
#include "basics.cuh"

constexpr u32 BLOCK = 256, SCAN_BLOCK = 1024, WARP = 32;
constexpr u32 LIGAMENT = 4, SPLIT = 15, SPLIT_BITS = 0x88888888;
constexpr u32 ROOM = 12, ALL = 0xFFFF;
constexpr i64 FAR = 0x7FFFFFFFFFFFFFFF;

struct Bounds {
    i64 low, high;
};

// A quadratic as seen from one place: a step e away, it is value + 2 slope.e + e'Ae.
struct Expansion {
    i64 value, slope[3];
    int form[6];

    __device__ Expansion less(const Expansion& other) const {
        Expansion rest{value - other.value};
        for (int i = 0; i < 3; i++) rest.slope[i] = slope[i] - other.slope[i];
        for (int i = 0; i < 6; i++) rest.form[i] = form[i] - other.form[i];
        return rest;
    }

    __device__ Bounds bounds(i64 reach) const {
        int bend = 0;
        for (int i = 0; i < 3; i++) bend += abs(form[i]) + 2 * abs(form[3 + i]);
        const i64 slack = reach * (2 * (llabs(slope[0]) + llabs(slope[1]) + llabs(slope[2])) + reach * bend);
        return {value - slack, value + slack};
    }
};

struct alignas(16) Shape {
    int form[6];  // xx, yy, zz, xy, xz, yz
    int centre[3];
    u32 label;
    i64 offset;

    __device__ Expansion at(const int (&place)[3]) const {
        const i64 x = place[0] - centre[0], y = place[1] - centre[1], z = place[2] - centre[2];
        const int xx = form[0], yy = form[1], zz = form[2], xy = form[3], xz = form[4], yz = form[5];
        const i64 u = xx * x + xy * y + xz * z, v = xy * x + yy * y + yz * z, w = xz * x + yz * y + zz * z;
        return {u * x + v * y + w * z + offset, {u, v, w}, {xx, yy, zz, xy, xz, yz}};
    }
};

// A node that is to be split, with the shapes that may matter in it.
struct Node {
    u16 corner[3], count, shapes[ROOM];
};

// The box around the centres of a node's voxels.
struct Cube {
    int corner[3], centre[3], reach;
};

// The shapes to try, in order: a node's, or else all of them.
struct Candidates {
    const u16* list;
    u32 count;

    __device__ u32 operator[](u32 at) const { return list ? list[at] : at; }
};

struct Level {
    const Shape* shapes;
    Node *parents, *children;
    u32* words;   // one for each parent
    u32* counts;  // one for each block, and then their total
    i64 ligament;
    u32 shape_count, solids;
    int half;  // of a voxel's side
    u32 side;  // of a parent, in voxels
    u32 parent_count;
    u32 across, layer;  // where the roots are

    __device__ Cube cube(u32 x, u32 y, u32 z, int side) const {
        Cube cube{{int(x), int(y), int(z)}, {}, (side - 1) * half};
        for (int i = 0; i < 3; i++) cube.centre[i] = (2 * cube.corner[i] + side) * half;
        return cube;
    }

    __device__ Cube octant(const Node& parent, u32 octant) const {
        const auto corner = [&](int axis) { return parent.corner[axis] + (octant >> axis & 1) * (side / 2); };
        return cube(corner(0), corner(1), corner(2), side / 2);
    }

    __device__ Candidates candidates(const Node& node) const {
        return node.count == ALL ? Candidates{nullptr, shape_count} : Candidates{node.shapes, node.count};
    }

    // The compartment that is least at the centre. They start at `first`.
    __device__ u32 nearest(const Cube& cube, Candidates some, u32 first) const {
        i64 least = FAR;
        u32 nearest = 0;
        for (u32 at = first; at < some.count; at++) {
            const i64 value = shapes[some[at]].at(cube.centre).value;
            if (value < least) least = value, nearest = some[at];
        }
        return nearest;
    }

    // With no reach the bounds meet, so this also labels a single voxel.
    __device__ u32 code(const Cube& cube, Candidates some) const {
        u32 at = 0;
        for (; at < some.count && some[at] < solids; at++) {
            const Bounds solid = shapes[some[at]].at(cube.centre).bounds(cube.reach);
            if (solid.high <= 0) return shapes[some[at]].label;
            if (solid.low <= 0) return SPLIT;
        }
        const u32 best = nearest(cube, some, at);
        const Expansion least = shapes[best].at(cube.centre);
        i64 low = FAR, high = FAR;
        for (; at < some.count; at++) {
            if (some[at] == best) continue;
            const Bounds excess = shapes[some[at]].at(cube.centre).less(least).bounds(cube.reach);
            low = min(low, excess.low), high = min(high, excess.high);
        }
        if (low > ligament) return shapes[best].label;
        return low >= -ligament && high <= ligament ? LIGAMENT : SPLIT;
    }

    __device__ void narrow(const Cube& cube, Candidates some, Node& node) const {
        u32 at = 0, count = 0;
        const auto keep = [&](u32 shape) {
            if (count < ROOM) node.shapes[count] = shape;
            count++;
        };
        bool is_hidden = false;
        for (; !is_hidden && at < some.count && some[at] < solids; at++) {
            const Bounds solid = shapes[some[at]].at(cube.centre).bounds(cube.reach);
            if (solid.low <= 0) keep(some[at]);
            is_hidden = solid.high <= 0;
        }
        if (!is_hidden) {
            const Expansion least = shapes[nearest(cube, some, at)].at(cube.centre);
            for (; at < some.count; at++)
                if (shapes[some[at]].at(cube.centre).less(least).bounds(cube.reach).low <= ligament)
                    keep(some[at]);
        }
        for (int i = 0; i < 3; i++) node.corner[i] = cube.corner[i];
        node.count = count > ROOM ? ALL : count;
    }
};

// The sum of `value` over the block's earlier threads. Every thread must call it, once.
__device__ u32 sum_before(u32 value) {
    __shared__ u32 warps[SCAN_BLOCK / WARP];
    const u32 lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    u32 sum = warp_sum_so_far(value);
    if (lane == WARP - 1) warps[warp] = sum;
    __syncthreads();
    for (u32 earlier = 0; earlier < warp; earlier++) sum += warps[earlier];
    return sum - value;
}

// A thread for each root.
extern "C" __global__ void __launch_bounds__(BLOCK) phantom_plant(const Level job) {
    const u32 root = thread_x(), side = job.side;
    if (root >= job.parent_count) return;
    const Cube cube = job.cube(root % job.across * side, root / job.across * side, job.layer * side, side);
    job.narrow(cube, {nullptr, job.shape_count}, job.parents[root]);
}

// A thread for each child. Eight neighbours share a parent, and so their loops' lengths.
extern "C" __global__ void __launch_bounds__(BLOCK) phantom_classify(const Level job) {
    const u32 parent = (u32)thread_x() / 8, octant = threadIdx.x % 8;
    const bool exists = parent < job.parent_count;
    u32 code = 0;
    if (exists) code = job.code(job.octant(job.parents[parent], octant), job.candidates(job.parents[parent]));
    u32 word = code << 4 * octant;
    for (u32 step = 1; step < 8; step *= 2) word |= __shfl_xor_sync(WHOLE_WARP, word, step);
    if (exists && octant == 0) job.words[parent] = word;
    const u32 splits = __syncthreads_count(code == SPLIT);
    if (threadIdx.x == 0) job.counts[blockIdx.x] = splits;
}

// One block, in which each thread takes a run of the counts.
extern "C" __global__ void __launch_bounds__(SCAN_BLOCK) phantom_scan(const Level job) {
    const u32 blocks = (8 * job.parent_count + BLOCK - 1) / BLOCK;
    const u32 run = (blocks + SCAN_BLOCK - 1) / SCAN_BLOCK;
    const u32 start = threadIdx.x * run, end = min(start + run, blocks);
    u32 sum = 0;
    for (u32 at = start; at < end; at++) sum += job.counts[at];
    sum = sum_before(sum);
    for (u32 at = start; at < end; at++) {
        const u32 count = job.counts[at];
        job.counts[at] = sum;
        sum += count;
    }
    if (threadIdx.x == SCAN_BLOCK - 1) job.counts[blocks] = sum;
}

// A thread for each child, as in classify. Counting instead of atomics keeps the nodes in order.
extern "C" __global__ void __launch_bounds__(BLOCK) phantom_split(const Level job) {
    const u32 parent = (u32)thread_x() / 8, octant = threadIdx.x % 8;
    const bool is_split = parent < job.parent_count && (job.words[parent] >> 4 * octant & 15) == SPLIT;
    const u32 place = job.counts[blockIdx.x] + sum_before(is_split);
    if (!is_split) return;
    const Node& node = job.parents[parent];
    job.narrow(job.octant(node, octant), job.candidates(node), job.children[place]);
}

struct Slices {
    const u32 *words, *links;
    u8* voxels;
    u32 width, height;
    u32 first, count;  // of the slices, within the layer
    u32 side, across;  // of the roots
};

// A thread for each column of voxels, each of which walks down from its root.
extern "C" __global__ void phantom_voxelise(const Slices job) {
    const u32 x = thread_x(), y = thread_y();
    if (x >= job.width || y >= job.height) return;
    const u32 root = y / job.side * job.across + x / job.side;
    for (u32 slice = 0; slice < job.count; slice++) {
        u32 code = SPLIT;
        for (u32 at = root, side = job.side / 2; code == SPLIT; side /= 2) {
            const u32 shift = (x & side ? 4 : 0) + (y & side ? 8 : 0) + ((job.first + slice) & side ? 16 : 0);
            const u32 word = job.words[at];
            code = word >> shift & 15;
            at = job.links[at] + __popc(word & SPLIT_BITS & ((1u << shift) - 1));
        }
        job.voxels[(size_t(slice) * job.height + y) * job.width + x] = code;
    }
}
