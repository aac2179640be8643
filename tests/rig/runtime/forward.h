/* forward.h: how the rig's runtime calls reach the driver functions that the simulated runtime leaves out. */
#ifndef RIG_FORWARD_H
#define RIG_FORWARD_H

#include "../../sim/runtime/runtime.h"

#include <cudaTypedefs.h>

/* The simulated runtime's own definition, once it has one, wins over the rig's. */
#define FALLBACK __attribute__((weak)) EXPORT

/* The driver's function of that name and ABI version, looked up once. The driver must be loaded. */
#define DRIVER(name, version)                                                                                \
    ({                                                                                                       \
        static void *found;                                                                                  \
        void *function_found = __atomic_load_n(&found, __ATOMIC_RELAXED);                                    \
        if (!function_found) {                                                                               \
            runtime_driver.cuGetProcAddress_v2(#name, &function_found, version, LEGACY, NULL);               \
            __atomic_store_n(&found, function_found, __ATOMIC_RELAXED);                                      \
        }                                                                                                    \
        (PFN_##name##_v##version) function_found;                                                            \
    })

/* A runtime call whose body is one expression, which needs a context. */
#define FORWARD(name, parameters, body)                                                                      \
    FALLBACK cudaError_t name parameters                                                                     \
    {                                                                                                        \
        return WITH_CONTEXT(body);                                                                           \
    }

/* The same, for a call that does not make a context. */
#define FORWARD_WITHOUT_CONTEXT(name, parameters, body)                                                      \
    FALLBACK cudaError_t name parameters                                                                     \
    {                                                                                                        \
        return WITH_DRIVER(body);                                                                            \
    }

#define ANSWER(output, value) ((output) ? (*(output) = (value), CUDA_SUCCESS) : CUDA_ERROR_INVALID_VALUE)

#endif
