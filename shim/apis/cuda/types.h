/* The little that the shim needs of CUDA, whose headers may not be redistributed and are seldom installed.
 * tests/abi/cuda_abi.cpp compiles all of it against the real ones. */
#ifndef SHIM_CUDA_TYPES_H
#define SHIM_CUDA_TYPES_H

#include <stddef.h>
#include <stdint.h>

/* A device or host pointer, or any opaque handle. */
typedef uint64_t cuda_handle;

/* The driver and the runtime agree on these results. */
enum {
    CUDA_INVALID_VALUE = 1,
    CUDA_OUT_OF_MEMORY = 2,
    CUDA_NOT_INITIALIZED = 3,
    CUDA_SHUT_DOWN = 4,
    CUDA_CAPTURE_INVALIDATED = 901,
    CUDA_CAPTURE_UNJOINED = 904,
};

enum {
    CUDA_NEWEST_KNOWN = 13000,
    CUDA_ASK_PER_THREAD_STREAM = 2,
    CUDA_PER_THREAD_STREAM = 2,
    CUDA_CAPTURE_ACTIVE = 1,
    CUDA_CAPTURE_RELAXED = 2,
    CUDA_POINTER_DEVICE_ORDINAL = 9,
    CUDA_LOCATION_DEVICE = 1,
    CUDA_ALLOCATION_MANAGED = 2,
    CUDA_POOL_RELEASE_THRESHOLD = 4,
    CUDA_POOL_RESERVED = 5,
    CUDA_GRAPH_POOL_RESERVED = 2,
    CUDA_FATBIN_WRAPPER_MAGIC = 0x466243b1,
    CUDA_NODE_GRAPH = 4,
    CUDA_CHILD_IS_MOVED = 1,
    CUDA_NODE_ALLOCATION = 10,
    CUDA_NODE_FREE = 11,
    CUDA_INSTANTIATE_AUTO_FREE = 1,
    CUDA_ARRAY_IS_LAYERED = 0x01,
    CUDA_ARRAY_IS_CUBEMAP = 0x04,
    CUDA_ARRAY_IS_SPARSE = 0x40,
    CUDA_ARRAY_IS_DEFERRED = 0x80,
};

struct cuda_array {
    size_t width, height;
    int format;
    unsigned channels;
};

struct cuda_array_3d {
    size_t width, height, depth;
    int format;
    unsigned channels, flags;
};

struct cuda_channels {
    int bits[4];
    int kind;
};

struct cuda_extent {
    size_t width, height, depth;
};

struct cuda_pitched {
    cuda_handle pointer;
    size_t pitch, width, height;
};

struct cuda_location {
    int type, id;
};

struct cuda_physical {
    int type, handle_types;
    struct cuda_location location;
    uint64_t unread[2];
};

struct cuda_ipc_handle {
    char unread[64];
};

struct cuda_allocation_node {
    int type, handle_types;
    struct cuda_location location;
    uint64_t unread[11];
    size_t size;
    cuda_handle pointer;
};

struct cuda_child_graph {
    cuda_handle graph;
    int ownership;
};

struct cuda_node {
    int type, reserved[3];
    union {
        struct cuda_allocation_node allocation;
        cuda_handle freed;
        struct cuda_child_graph child;
        uint64_t unread[30];
    };
};

/* The start of the code that a library is loaded from. */
struct __attribute__((packed)) cuda_image {
    uint32_t magic;
};

/* A row needs a parameter. A function that has none is given this one, which is never read. */
typedef struct cuda_unread *cuda_nothing;

struct cuda_instantiation {
    uint64_t flags;
    uint64_t unread[3];
};

#endif
