/* Where HIP's types differ from CUDA's. tests/abi/hip_abi.cpp compiles these, and the ones of CUDA's that
 * HIP's rows use, against AMD's headers. */
#ifndef SHIM_HIP_TYPES_H
#define SHIM_HIP_TYPES_H

#include "apis/cuda/types.h"

enum {
    /* What the runtime answers when it has not found a GPU. */
    HIP_NO_DEVICE = 100,
};

struct hip_dimensions {
    uint32_t x, y, z;
};

struct hip_instantiation {
    void *bad_node;
    uint64_t flags;
    uint64_t unread[2];
};

/* The properties of physical memory as early releases of HIP 5 have them. Later ones have CUDA's. */
struct hip_early_physical {
    unsigned char compression;
    struct cuda_location location;
};

/* The start of a device's properties before HIP 6, and from then on. */
struct hip_early_properties {
    char unread[256];
    size_t capacity;
};

struct hip_properties {
    char unread[288];
    size_t capacity;
};

#endif
