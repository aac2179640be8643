/* What CUDA's attach.c shares with HIP's. */
#ifndef SHIM_CUDA_OVERHEARD_H
#define SHIM_CUDA_OVERHEARD_H

#include "apis/cuda/types.h"
#include "calls/probed.h"

// clang-format off
#define CUDA_POINTEES \
    POINTER_TO(cuda_handle), POINTER_TO(struct cuda_pitched), POINTER_TO(struct cuda_allocation_node), \
    POINTER_TO(struct cuda_node), POINTER_TO(struct cuda_instantiation), \
    POINTER_TO(const struct cuda_array), POINTER_TO(const struct cuda_array_3d), \
    POINTER_TO(const struct cuda_channels), POINTER_TO(const struct cuda_physical), \
    POINTER_TO(const struct cuda_location), POINTER_TO(const struct cuda_image)
// clang-format on

/* Notes that `stream` is being captured. */
void cuda_hear_capture_begin(cuda_handle stream);

/* Notes that its capture has ended, and gives what was captured to `*graph`. `graph` may be NULL. */
void cuda_hear_capture_end(cuda_handle stream, const cuda_handle *graph);

/* Answers in place of cuStreamIsCapturing. */
int cuda_answer_capturing(cuda_handle stream, int *status);

/* Answers in place of cuStreamGetCaptureInfo_v2. */
int cuda_answer_capture(cuda_handle stream, int *status, void *id, cuda_handle *graph);

#endif
