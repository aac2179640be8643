/* cudnn.c: a stand-in for cuDNN, which knows one engine for every convolution. Its handle takes what the
 * real one does on an H100. */
#include "handle.h"

#include <stdint.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define STATUS_ALLOC_FAILED (LIBRARY_MAJOR < 9 ? 2 : 4004)
#define MINOR_VERSION (LIBRARY_MAJOR < 9 ? 9 : 30)
#define WORKSPACE_BYTES (1 << 20)

enum {
    PROPERTY_MAJOR = 0,
    PROPERTY_MINOR = 1,
    TYPE_INT64 = 3,
    ATTRIBUTE_HEURISTIC_RESULTS = 202,
    ATTRIBUTE_CONFIGURED_ENGINE = 300,
    ATTRIBUTE_PLAN_WORKSPACE_SIZE = 402,
};

EXPORT size_t cudnnGetVersion(void)
{
    return LIBRARY_MAJOR * (LIBRARY_MAJOR < 9 ? 1000 : 10000) + MINOR_VERSION * 100;
}

EXPORT int cudnnGetProperty(int property, int *value)
{
    *value = 0;
    if (property == PROPERTY_MAJOR)
        *value = LIBRARY_MAJOR;
    if (property == PROPERTY_MINOR)
        *value = MINOR_VERSION;
    return 0;
}

EXPORT const char *cudnnGetErrorString(int status)
{
    return status ? "CUDNN_STATUS_INTERNAL_ERROR" : "CUDNN_STATUS_SUCCESS";
}

EXPORT int cudnnCreate(struct handle **handle)
{
    static const struct recipe recipe = {
        .block_bytes = {25344, 4}, .pinned_bytes = 4, .events = 1, .streams = 16};

    *handle = handle_create(&recipe);
    return *handle ? 0 : STATUS_ALLOC_FAILED;
}

EXPORT int cudnnDestroy(struct handle *handle)
{
    handle_destroy(handle);
    return 0;
}

EXPORT int cudnnDropoutGetStatesSize(void *handle, size_t *bytes)
{
    *bytes = WORKSPACE_BYTES;
    return 0;
}

/* Descriptors hold nothing here, but their users check that they are not NULL. */
EXPORT int cudnnBackendCreateDescriptor(int type, void **descriptor)
{
    static char any;

    *descriptor = &any;
    return 0;
}

EXPORT int cudnnBackendGetAttribute(void *descriptor, int attribute, int type, int64_t room, int64_t *count,
                                    void *values)
{
    bool is_number = type == TYPE_INT64 && room == 1;

    if (count)
        *count =
            is_number || attribute == ATTRIBUTE_HEURISTIC_RESULTS || attribute == ATTRIBUTE_CONFIGURED_ENGINE;
    if (is_number && values)
        *(int64_t *)values = attribute == ATTRIBUTE_PLAN_WORKSPACE_SIZE ? WORKSPACE_BYTES : 0;
    return 0;
}

EXPORT int cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(void *handle, int mode, int operations,
                                                                    void *x, void *z, void *y, void *scale,
                                                                    void *activation, size_t *bytes)
{
    *bytes = 0;
    return 0;
}

EXPORT int cudnnGetBatchNormalizationBackwardExWorkspaceSize(void *handle, int mode, int operations, void *x,
                                                             void *y, void *dy, void *dz, void *dx,
                                                             void *scale, void *activation, size_t *bytes)
{
    *bytes = 0;
    return 0;
}

EXPORT int cudnnGetBatchNormalizationTrainingExReserveSpaceSize(void *handle, int mode, int operations,
                                                                void *activation, void *x, size_t *bytes)
{
    *bytes = 0;
    return 0;
}

LAUNCHING(cudnnBackendExecute)
