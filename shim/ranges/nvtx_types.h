/* As much of NVTX's interface for tools as the shim uses. tests/abi/nvtx_abi.c checks it against NVIDIA's
 * header. */
#ifndef SHIM_NVTX_TYPES_H
#define SHIM_NVTX_TYPES_H

#include <stddef.h>
#include <stdint.h>

enum {
    TABLE_OF_CALLBACKS = 1,
    MODULE_CORE = 1,
    MODULE_DOMAINS = 5,
    /* What a push or a pop returns when no tool is attached. */
    DEPTH_NOT_TRACKED = -2,
};

enum core_function {
    CORE_START_EX = 4,
    CORE_START_A,
    CORE_START_W,
    CORE_END,
    CORE_PUSH_EX,
    CORE_PUSH_A,
    CORE_PUSH_W,
    CORE_POP,
};

enum domain_function {
    DOMAIN_START_EX = 2,
    DOMAIN_END,
    DOMAIN_PUSH_EX,
    DOMAIN_POP,
    DOMAIN_REGISTER_A = 10,
    DOMAIN_REGISTER_W,
    DOMAIN_CREATE_A,
    DOMAIN_CREATE_W,
};

/* The extension whose calls carry data of the caller's own. */
enum {
    EXTENSION_OF_PAYLOADS = 2,
};

enum payload_function {
    PAYLOAD_PUSH = 3,
    PAYLOAD_POP,
    PAYLOAD_START,
    PAYLOAD_END,
};

enum message_type {
    MESSAGE_NARROW = 1,
    MESSAGE_WIDE,
    MESSAGE_REGISTERED,
};

struct nvtx_attributes {
    uint16_t version, size;
    uint32_t category_colour_and_payload[7];
    int32_t message_type;
    void *message;
};

typedef void (*nvtx_function)(void);

struct nvtx_callbacks {
    size_t size;
    /* Gives the addresses of the module's function pointers, and the highest index among them. */
    int (*get_module)(int module, nvtx_function ***functions, unsigned *highest);
};

struct nvtx_segment {
    size_t id, function_count;
    nvtx_function *functions;
};

struct nvtx_extension {
    uint16_t version, size, id, revision;
    size_t segment_count;
    struct nvtx_segment *segments;
};

#endif
