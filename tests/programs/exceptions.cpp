// C++ names, inlined frames, and the program's own exceptions and backtraces.
#include <cuda.h>
#include <dlfcn.h>
#include <execinfo.h>

#include <cstdio>
#include <stdexcept>
#include <vector>

namespace gpu
{
template <typename Element> struct Buffer {
    CUdeviceptr pointer = 0;

    inline __attribute__((always_inline)) explicit Buffer(size_t count)
    {
        cuMemAlloc(&pointer, count * sizeof(Element)); // the constructor
    }
};

__attribute__((noinline)) void fill(int count)
{
    auto make = [count] {
        return Buffer<float>(count); // the lambda
    };
    std::printf("%d\n", make().pointer != 0); // its caller
    throw std::runtime_error("thrown");
}
} // namespace gpu

struct Noisy {
    ~Noisy()
    {
        std::puts("unwound");
    }
};

int main(int argc, char **)
{
    try {
        Noisy noisy;
        gpu::fill(250 * argc); // in main
    } catch (const std::exception &error) {
        std::puts(error.what());
    }
    void *addresses[16];
    std::printf("%d frames\n", backtrace(addresses, 16));
    for (const char *name : {"_Unwind_RaiseException", "backtrace"}) {
        Dl_info owner;
        dladdr(dlsym(RTLD_DEFAULT, name), &owner);
        std::puts(owner.dli_fname);
    }
    return 0;
}
