// The outline of TensorFlow's and JAX's allocator, for what the real ones cannot be made to do.
// CHANGED gives it the interface of some future release.
#include <cuda.h>
#include <dlfcn.h>

#include <cerrno>
#include <map>
#include <new>
#include <stdexcept>
#include <string>

#ifdef CHANGED
using Bytes = unsigned;
#else
using Bytes = size_t;
#endif

namespace tsl
{
struct AllocationAttributes {
    bool retry_on_failure;
};

struct BFCAllocator {
    explicit BFCAllocator(int device);
    virtual ~BFCAllocator();
    virtual std::string Name();
    virtual void *AllocateRaw(size_t alignment, Bytes bytes, const AllocationAttributes &attributes);
    virtual void DeallocateRaw(void *block);
    virtual size_t AllocatedSize(const void *block) const;

    static constexpr size_t SLAB_BYTES = 1 << 20;
    int device;
    CUdeviceptr slab = 0;
    size_t used = 0;
    std::map<const void *, size_t> sizes;
};

BFCAllocator::BFCAllocator(int device) : device(device)
{
    CUcontext context;

    cuDevicePrimaryCtxRetain(&context, device);
    cuCtxSetCurrent(context);
    cuMemAlloc(&slab, SLAB_BYTES);
}

BFCAllocator::~BFCAllocator()
{
    cuMemFree(slab);
}

std::string BFCAllocator::Name()
{
    return "GPU_" + std::to_string(device) + "_bfc";
}

void *BFCAllocator::AllocateRaw(size_t alignment, Bytes bytes, const AllocationAttributes &)
{
    if (!alignment)
        throw std::invalid_argument("no alignment");
    size_t rounded = (bytes + alignment - 1) / alignment * alignment;
    errno = EDOM;
    if (!rounded || rounded > SLAB_BYTES - used)
        return nullptr;
    void *block = reinterpret_cast<void *>(slab + used);
    used += sizes[block] = rounded;
    return block;
}

void BFCAllocator::DeallocateRaw(void *block)
{
    sizes.erase(block);
}

size_t BFCAllocator::AllocatedSize(const void *block) const
{
    return sizes.at(block);
}
} // namespace tsl

namespace tensorflow
{
struct GPUBFCAllocator : tsl::BFCAllocator {
    using BFCAllocator::BFCAllocator;
};
} // namespace tensorflow

#ifdef TENSORFLOW
using DevicePool = tensorflow::GPUBFCAllocator;
#else
using DevicePool = tsl::BFCAllocator;
#endif

// The allocator of each device is made in the same place, as malloc may well do.
static void use_device(int device)
{
    alignas(DevicePool) static char place[sizeof(DevicePool)];
    tsl::BFCAllocator *pool = new (place) DevicePool(device);

    try {
        pool->AllocateRaw(0, 1, {true});
    } catch (const std::invalid_argument &error) {
        printf("caught %s\n", error.what());
    }
    void *block = pool->AllocateRaw(256, 1000, {true});
    printf("errno %d\n", errno);
    pool->AllocateRaw(256, 0, {true});
    pool->AllocateRaw(256, 2 << 20, {false});
    pool->AllocateRaw(256, 3 << 20, {true});
    pool->DeallocateRaw(block);
    pool->DeallocateRaw(nullptr);
    pool->~BFCAllocator();
}

extern "C" __attribute__((visibility("default"))) const void *GetPjrtApi()
{
    reinterpret_cast<decltype(&cuInit)>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit"))(0);
    use_device(0);
    use_device(1);
    return nullptr;
}
