// A caching allocator under CUB's name, which buys blocks as sequences grow longer and keeps them to the end.
// The fault is a leak beside the pool.
#include "../support/cuda_program.h"

#include <map>

namespace cub
{
class CachingDeviceAllocator
{
  public:
    void *DeviceAllocate(size_t bytes)
    {
        void *block;
        auto cached = idle.find(bytes);

        if (cached == idle.end()) {
            CHECK(cudaMalloc(&block, bytes));
            return block;
        }
        block = cached->second;
        idle.erase(cached);
        return block;
    }

    void DeviceFree(void *block, size_t bytes)
    {
        idle.emplace(bytes, block);
    }

  private:
    std::multimap<size_t, void *> idle;
};
} // namespace cub

static void work(int worker)
{
    cub::CachingDeviceAllocator pool;
    int steps = score_between(100, 400), bins = score_between(12, 40);

    for (int step = 0; step < steps; step++) {
        size_t bytes = score_between(1, 1 + bins * step / steps) * MIB;
        void *keys = pool.DeviceAllocate(bytes), *values = pool.DeviceAllocate(bytes), *count;

        CHECK(cudaMalloc(&count, 64 * KIB)); // blamed
        pool.DeviceFree(keys, bytes);
        pool.DeviceFree(values, bytes);
        if (score_faulty())
            score_fault_shown();
        else
            CHECK(cudaFree(count));
    }
}

int main()
{
    score_on_threads(work);
    return 0;
}
