/* The functions that get probes, and what to copy for each. */
#ifndef ATTACH_SIGNATURES_H
#define ATTACH_SIGNATURES_H

#include "attach/records.h"
#include "link/hooks.h"

/* The shim asks the driver for a thread's context and a stream's capture. From outside, the answers can only
 * be overheard, in these calls. They make no events. */
#define OVERHEARD(X)                                                                                         \
    X(cuCtxSetCurrent, SET_CONTEXT, cuda_handle)                                                             \
    X(cuCtxPushCurrent, PUSH_CONTEXT, cuda_handle)                                                           \
    X(cuCtxPushCurrent_v2, PUSH_CONTEXT, cuda_handle)                                                        \
    X(cuCtxPopCurrent, POP_CONTEXT, void *)                                                                  \
    X(cuCtxPopCurrent_v2, POP_CONTEXT, void *)                                                               \
    X(cudaSetDevice, SET_DEVICE, int)                                                                        \
    X(cuStreamBeginCapture, BEGIN_CAPTURE, cuda_handle)                                                      \
    X(cuStreamBeginCapture_ptsz, BEGIN_CAPTURE, cuda_handle)                                                 \
    X(cuStreamBeginCapture_v2, BEGIN_CAPTURE, cuda_handle)                                                   \
    X(cuStreamBeginCapture_v2_ptsz, BEGIN_CAPTURE, cuda_handle)                                              \
    X(cuStreamBeginCaptureToGraph, BEGIN_CAPTURE, cuda_handle)                                               \
    X(cuStreamBeginCaptureToGraph_ptsz, BEGIN_CAPTURE, cuda_handle)                                          \
    X(cuStreamEndCapture, END_CAPTURE, cuda_handle, cuda_handle *)                                           \
    X(cuStreamEndCapture_ptsz, END_CAPTURE, cuda_handle, cuda_handle *)

enum news {
    NEWS_NONE,
    NEWS_SET_CONTEXT,
    NEWS_PUSH_CONTEXT,
    NEWS_POP_CONTEXT,
    NEWS_SET_DEVICE,
    NEWS_BEGIN_CAPTURE,
    NEWS_END_CAPTURE,
};

/* A function's number is its hook's; the overheard ones follow. */
#define ONE_MORE(...) +1
enum {
    FUNCTION_COUNT = HOOK_COUNT OVERHEARD(ONE_MORE)
};

struct signature {
    const char *symbol;
    enum news news;
    unsigned parameter_count;
    struct capture_plan plan;
};

const struct signature *signature_of(unsigned function);

/* FUNCTION_COUNT if `symbol` needs no probe. */
unsigned function_named(const char *symbol);

#endif
