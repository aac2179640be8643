// A pool under PyTorch's names. The fault cuts small, long-lived tensors from its one huge segment, so the
// next huge tensor fails with half of the device idle.
#include "../support/cuda_program.h"

#include <list>

namespace c10::cuda::CUDACachingAllocator
{
struct Segment {
    void *base;
    size_t size, used;
    int live;
};

static thread_local std::list<Segment> segments;

static void release_cached_blocks()
{
    segments.remove_if(
        [](Segment &segment) { return !segment.live && cudaFree(segment.base) == cudaSuccess; });
}

static bool may_cut(const Segment &segment, size_t bytes)
{
    bool splits_a_huge_one = segment.size > 1024 * MIB && bytes < 1024 * MIB;

    return segment.size - segment.used >= bytes && (score_faulty() || !splits_a_huge_one);
}

static Segment *malloc(size_t bytes)
{
    void *base;

    score_point();
    for (Segment &segment : segments) {
        if (may_cut(segment, bytes)) {
            segment.used += bytes;
            segment.live++;
            return &segment;
        }
    }
    if (cudaMalloc(&base, bytes) != cudaSuccess) {
        release_cached_blocks();
        CHECK(cudaMalloc(&base, bytes));
    }
    return &segments.emplace_back(Segment{base, bytes, bytes, 1});
}

static void free(Segment *segment)
{
    if (--segment->live == 0)
        segment->used = 0;
}
} // namespace c10::cuda::CUDACachingAllocator

namespace pool = c10::cuda::CUDACachingAllocator;

static void work(int worker)
{
    size_t activation_bytes = score_between(4200, 5500) * MIB;
    int steps = score_between(10, 40), states = score_between(6, 24);

    CHECK(cudaSetDevice(worker));
    pool::malloc(score_between(200, 800) * MIB);
    for (int step = 0; step < steps; step++) {
        pool::Segment *activation = pool::malloc(activation_bytes); // blamed
        pool::free(activation);
        // The optimizer makes its state once, and that pins the segment.
        for (int i = 0; step == 0 && i < states; i++)
            pool::malloc(16 * MIB);
    }
}

int main()
{
    score_on_threads(work);
    return 0;
}
