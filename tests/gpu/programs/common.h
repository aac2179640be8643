/* common.h: what the kit's programs share. nvcc builds them for a GPU, and the host's compiler for the
 * simulator. */
#ifndef KIT_COMMON_H
#define KIT_COMMON_H

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

#define QUOTED(name) #name
/* The driver's function under the name that cuda.h gives it, or NULL. A linked call would stop the whole
 * program from building on a driver that lacks one function. */
#define FIND(function) ((decltype(&function))dlsym(dlopen("libcuda.so.1", RTLD_NOW), QUOTED(function)))
#define DRIVER(function) ((decltype(&function))need_function(QUOTED(function)))

#define CHECK(call) check((int)(call), #call)

/* The status by which a program says that this driver or device cannot do what was asked. */
enum {
    UNSUPPORTED = 77
};

/* Returns the driver's function of this name, or ends the program as unsupported. */
static inline void *need_function(const char *name)
{
    void *function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);

    if (!function) {
        fprintf(stderr, "the driver has no %s\n", name);
        exit(UNSUPPORTED);
    }
    return function;
}

/* Ends the program unless `error`, the result of `call` to the driver or the runtime, is success. */
static inline void check(int error, const char *call)
{
    if (error == 0)
        return;
    fprintf(stderr, "%s gave error %d\n", call, error);
    exit(error == CUDA_ERROR_NOT_SUPPORTED ? UNSUPPORTED : 1);
}

struct scenario {
    const char *name;
    void (*run)(void);
};

/* Runs the scenario of this name, and returns the status for the program to exit with. */
template <size_t count> static int run_scenario(const scenario (&scenarios)[count], const char *name)
{
    for (const scenario &scenario : scenarios) {
        if (name && strcmp(scenario.name, name) == 0) {
            scenario.run();
            return 0;
        }
    }
    fputs("name one of:", stderr);
    for (const scenario &scenario : scenarios)
        fprintf(stderr, " %s", scenario.name);
    fputs("\n", stderr);
    return 2;
}

#ifdef __CUDACC__
static __global__ void scramble_bytes(unsigned char *bytes)
{
    bytes[threadIdx.x] = bytes[threadIdx.x] * 31 + threadIdx.x;
}
#endif

/* Changes the first 256 bytes of a block with a kernel, where there are kernels, and waits for it. */
static inline void compute(void *block)
{
#ifdef __CUDACC__
    scramble_bytes<<<1, 256>>>((unsigned char *)block);
    CHECK(cudaGetLastError());
#else
    (void)block;
#endif
    CHECK(cudaDeviceSynchronize());
}

/* Returns the properties of plain physical memory on the first device, for cuMemCreate. */
static inline CUmemAllocationProp physical_properties(void)
{
    CUmemAllocationProp properties = {};

    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    return properties;
}

/* Returns the properties of a stream-ordered pool on the first device, for cuMemPoolCreate. */
static inline CUmemPoolProps pool_properties(void)
{
    CUmemPoolProps properties = {};

    properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    return properties;
}

/* Returns the parameters of a graph's node that allocates so many bytes on the first device. */
static inline CUDA_MEM_ALLOC_NODE_PARAMS node_parameters(size_t bytes)
{
    CUDA_MEM_ALLOC_NODE_PARAMS parameters = {};

    parameters.poolProps = pool_properties();
    parameters.bytesize = bytes;
    return parameters;
}

/* Makes a context on the first device with the call of this toolkit's version. As a macro, it leaves its
 * user's line innermost in the stack. */
#if CUDA_VERSION >= 13000
#define CREATE_CONTEXT(context) cuCtxCreate(context, NULL, 0, 0)
#else
#define CREATE_CONTEXT(context) cuCtxCreate(context, 0, 0)
#endif

/* A module with an empty kernel and a table of 4 MiB, which any device since Turing can load. */
static const char MODULE_TEXT[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                                  ".visible .global .align 4 .b8 table[4194304];\n"
                                  ".visible .entry idle() { ret; }\n";

#endif
