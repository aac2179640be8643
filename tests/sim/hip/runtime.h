/* runtime.h: a simulated libamdhip64. The simulated CUDA driver is linked into it unseen, and keeps its
 * ledger. This folder adds HIP's names, and the ways in which AMD's runtime differs by its published source.
 */
#ifndef SIM_HIP_RUNTIME_H
#define SIM_HIP_RUNTIME_H

#include "../driver/sim.h"

/* What a call needs before it may run. */
enum need {
    NEEDS_DEVICE = 0,
    /* What it makes survives hipDeviceReset. */
    NEEDS_LASTING_CONTEXT = 1 << 0,
    /* It fails during a capture and spoils that, unless the thread's mode is the relaxed one. */
    NEEDS_NO_CAPTURE = 1 << 1,
};

/* Starts the runtime, as any call does, and makes the thread's device current. */
CUresult call_enter(unsigned needs);
/* Stores the call's result as the last error, and returns it. */
CUresult call_leave(CUresult result);

/* An export whose body is one expression. */
#define HIP_CALL(name, needs, parameters, body)                                                              \
    EXPORT CUresult name parameters                                                                          \
    {                                                                                                        \
        CUresult readiness = call_enter(needs);                                                              \
        return call_leave(readiness == CUDA_SUCCESS ? (body) : readiness);                                   \
    }

typedef CUresult word_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
                               uintptr_t);

/* Hides the function's real type from the compiler, which would refuse the call. */
word_function *as_word_function(void *function);

/* An export that takes what CUDA's `function` does: at most eight words, of which the unused are not read. */
#define HIP_RENAMES(name, needs, function)                                                                   \
    HIP_CALL(name, needs,                                                                                    \
             (uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f, uintptr_t g,     \
              uintptr_t h),                                                                                  \
             as_word_function((void *)(function))(a, b, c, d, e, f, g, h))

/* Frees the stream-ordered blocks on `device`, and destroys its pools. */
void reset_pools(int device);

struct dimensions {
    unsigned x, y, z;
};

#endif
