// Marching cubes on a slab, with a warp for each row of cells. crates/lab/src/volume/surface/ explains the
// numbering. Its arithmetic is repeated here without fusing, so both devices give the same bytes.
// options: --fmad=false
#include "basics.cuh"

constexpr int CENTRE = 12, CASE_BITS = 10;

struct Case {
    u16 variants, around_centre;
    u8 ambiguous, owned, len, unused;
    u8 triangles[12][3];
};

struct Counts {
    u32 vertices, triangles;
};

struct Placement {
    double origin[3], steps[3][3], margin;
    u32 mirrored, unused;
};

struct Job {
    const float* field;
    const Case* cases;
    u32* cells;    // the case, and above it the count of vertices earlier in the row
    Counts* rows;  // classify writes each row's own; emit reads the sums of those before it
    float* vertices;
    u32* triangles;
    Placement placement;
    int width, height;  // in cells
    int top;            // the slice that the field begins with
    int from, start, end;  // vertices come from the rows from..end, and triangles from start..end
};

// A cell's corners, which stay in registers as long as only constants index them.
struct Corners {
    float at[8];

    __device__ Corners(const Job& job, int x, int row) {
        const size_t line = job.width + 1, plane = line * (job.height + 1);
        const float* first = job.field + row / job.height * plane + row % job.height * line + x;
#pragma unroll
        for (int i = 0; i < 8; i++) at[i] = first[(i & 1) + (i >> 1 & 1) * line + (i >> 2) * plane];
    }

    __device__ u32 classify(const Case* cases) const {
        u32 inside = 0;
#pragma unroll
        for (int i = 0; i < 8; i++) inside |= u32(at[i] > 0) << i;
        const u32 ambiguous = cases[inside].ambiguous;
        u32 variant = 0;
#pragma unroll
        for (int face = 0; face < 6; face++) {
            if (!(ambiguous >> face & 1)) continue;
            const int axis = face / 2, base = face % 2 << axis, u = 1 << (axis + 1) % 3, v = 1 << (axis + 2) % 3;
            const double ours = double(at[base]) * at[base | u | v], theirs = double(at[base | u]) * at[base | v];
            variant = variant << 1 | (at[base] > 0 ? ours >= theirs : theirs >= ours);
        }
        return variant ? cases[inside].variants + variant - 1 : inside;
    }

    // Adds the place where the surface crosses `edge` to `sum`.
    __device__ void add_crossing(int edge, double margin, double (&sum)[3]) const {
        const int axis = edge / 4, u = (axis + 1) % 3, v = (axis + 2) % 3;
        const int low = (edge & 1) << u | (edge >> 1 & 1) << v;
        const double a = at[low], b = at[low | 1 << axis], share = a / (a - b);
        sum[axis] += isnan(share) ? 0.5 : fmin(fmax(share, margin), 1 - margin);
        sum[u] += edge & 1;
        sum[v] += edge >> 1 & 1;
    }
};

// The sum of `count` over the lanes before this one, after `total`, which then takes in the whole warp.
__device__ u32 running_sum(u32 count, u32& total) {
    const u32 sum = warp_sum_so_far(count);
    const u32 before = total + sum - count;
    total += __shfl_sync(WHOLE_WARP, sum, 31);
    return before;
}

__device__ int warp_row(const Job& job) { return job.from + blockIdx.x * blockDim.y + threadIdx.y; }
__device__ const Case& case_of(const Job& job, u32 cell) { return job.cases[cell % (1 << CASE_BITS)]; }

extern "C" __global__ void surface_classify(const Job job) {
    const int row = warp_row(job);
    if (row >= job.end) return;
    Counts total = {0, 0};
    for (int left = 0; left < job.width; left += 32) {
        const int x = left + threadIdx.x;
        const u32 number = x < job.width ? Corners(job, x, row).classify(job.cases) : 0;
        const u32 before = running_sum(__popc(job.cases[number].owned), total.vertices);
        running_sum(job.cases[number].len, total.triangles);
        if (x < job.width) job.cells[size_t(row) * job.width + x] = before << CASE_BITS | number;
    }
    if (threadIdx.x == 0) job.rows[row] = total;
}

// The index, in the patch, of a vertex of the cell at `x` in `row`.
__device__ u32 vertex_index(const Job& job, int x, int row, int vertex) {
    const int slot = vertex / 4;
    if (vertex != CENTRE) {
        const int back = (~vertex & 1) << (slot + 1) % 3 | (~vertex >> 1 & 1) << (slot + 2) % 3;
        x -= back & 1;
        row -= (back >> 1 & 1) + (back >> 2) * job.height;
    }
    const u32 owner = job.cells[size_t(row) * job.width + x];
    return job.rows[row].vertices - job.rows[job.from].vertices + (owner >> CASE_BITS) +
           __popc(case_of(job, owner).owned & ((1 << slot) - 1));
}

__device__ void emit_vertices(const Job& job, int x, int row, const Case& shape) {
    const Corners corners(job, x, row);
    const Placement& placement = job.placement;
    const int cell[3] = {x - 1, row % job.height - 1, row / job.height + job.top};
    for (int slot = 0; slot < 4; slot++) {
        if (!(shape.owned >> slot & 1)) continue;
        const int vertex = min(4 * slot + 3, CENTRE);
        const u32 edges = vertex == CENTRE ? shape.around_centre : 1 << vertex;
        double at[3] = {0, 0, 0};
#pragma unroll
        for (int edge = 0; edge < CENTRE; edge++)
            if (edges >> edge & 1) corners.add_crossing(edge, placement.margin, at);
        float* point = job.vertices + 3 * size_t(vertex_index(job, x, row, vertex));
#pragma unroll
        for (int i = 0; i < 3; i++) at[i] = cell[i] + at[i] / __popc(edges);
#pragma unroll
        for (int i = 0; i < 3; i++)
            point[i] = placement.origin[i] + at[0] * placement.steps[0][i] + at[1] * placement.steps[1][i] +
                       at[2] * placement.steps[2][i];
    }
}

extern "C" __global__ void surface_emit(const Job job) {
    const int row = warp_row(job);
    if (row >= job.end || job.rows[row].triangles == job.rows[row + 1].triangles) return;
    u32 total = job.rows[row].triangles - job.rows[job.start].triangles;
    for (int left = 0; left < job.width; left += 32) {
        const int x = left + threadIdx.x;
        const Case& shape = case_of(job, x < job.width ? job.cells[size_t(row) * job.width + x] : 0);
        if (shape.owned) emit_vertices(job, x, row, shape);
        if (row < job.start) continue;
        u32* indices = job.triangles + 3 * size_t(running_sum(shape.len, total));
        for (int triangle = 0; triangle < shape.len; triangle++)
            for (int i = 0; i < 3; i++)
                *indices++ = vertex_index(job, x, row, shape.triangles[triangle][job.placement.mirrored ? 2 - i : i]);
    }
}
