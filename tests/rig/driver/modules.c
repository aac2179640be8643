/* modules.c: XLA checks that it is given a module and a kernel. Neither holds anything here. */
#include "../../sim/driver/sim.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

static char any;

__attribute__((weak)) EXPORT CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    return ANSWER(module, (CUmodule)&any);
}

__attribute__((weak)) EXPORT CUresult cuModuleLoadFatBinary(CUmodule *module, const void *image)
{
    return ANSWER(module, (CUmodule)&any);
}

__attribute__((weak)) EXPORT CUresult cuModuleGetFunction(CUfunction *function, CUmodule module,
                                                          const char *name)
{
    return ANSWER(function, (CUfunction)&any);
}
