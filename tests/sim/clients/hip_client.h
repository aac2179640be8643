/* AMD's header, what Debian's release of it lacks, and a check of each call's result. */
#ifndef HIP_CLIENT_H
#define HIP_CLIENT_H

#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>

#include <stdio.h>
#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#if HIP_VERSION_MAJOR < 6
hipError_t hipGetProcAddress(const char *name, void **function, int version, uint64_t flags, void *status);
hipError_t hipCreateSurfaceObject(hipSurfaceObject_t *surface, const hipResourceDesc *resource);
hipError_t hipDestroySurfaceObject(hipSurfaceObject_t surface);
#endif

/* Prints a call's result, and the last error that it leaves. */
#define SHOW(call)                                                                                           \
    do {                                                                                                     \
        int result_ = (call);                                                                                \
        printf("%d %d\n", result_, hipPeekAtLastError());                                                    \
    } while (0)

#define MIB ((size_t)1 << 20)

#define OK(call)                                                                                             \
    do {                                                                                                     \
        hipError_t result_ = (call);                                                                         \
        if (result_ != hipSuccess) {                                                                         \
            fprintf(stderr, "%s: error %d\n", #call, result_);                                               \
            exit(9);                                                                                         \
        }                                                                                                    \
    } while (0)

#endif
