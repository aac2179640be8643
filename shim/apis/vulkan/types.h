/* The little of Vulkan's interface that the wrappers read, so that the shim builds without its headers.
 * tests/abi/vulkan_abi.cpp compares each declaration with Khronos's. */
#ifndef SHIM_VULKAN_TYPES_H
#define SHIM_VULKAN_TYPES_H

#include <stdint.h>

/* On a 64-bit machine every handle is one word, whether or not it is a pointer. */
typedef uint64_t vulkan_handle;

enum {
    VULKAN_INCOMPLETE = 5,
    VULKAN_OUT_OF_HOST_MEMORY = -1,
    VULKAN_OUT_OF_DEVICE_MEMORY = -2,
    VULKAN_INITIALIZATION_FAILED = -3,

    VULKAN_VERSION_1_1 = 1 << 22 | 1 << 12,
    VULKAN_MOST_MEMORY_TYPES = 32,
    VULKAN_MOST_HEAPS = 16,
    VULKAN_MOST_IN_GROUP = 32,
    VULKAN_NAME_BYTES = 256,
    VULKAN_UUID_BYTES = 16,
    VULKAN_HEAP_IS_DEVICE_LOCAL = 1,
};

enum vulkan_structure_type {
    VULKAN_PROPERTIES_2 = 1000059001,
    VULKAN_MEMORY_PROPERTIES_2 = 1000059006,
    VULKAN_ID_PROPERTIES = 1000071004,
    VULKAN_IMPORT_FD = 1000074000,
    VULKAN_IMAGE_QUERY = 1000146001,
    VULKAN_REQUIREMENTS_2 = 1000146003,
    VULKAN_BIND_PLANE = 1000156002,
    VULKAN_PLANE_QUERY = 1000156003,
    VULKAN_IMPORT_HOST_POINTER = 1000178000,
    VULKAN_BUDGET = 1000237000,
};

/* How every structure begins that can be extended, or can extend another. */
struct vulkan_header {
    uint32_t type;
    void *next;
};

struct vulkan_application {
    struct vulkan_header header;
    const char *name;
    uint32_t version;
    const char *engine;
    uint32_t engine_version, api_version;
};

struct vulkan_instance_request {
    struct vulkan_header header;
    uint32_t flags;
    const struct vulkan_application *application;
    uint32_t layer_count;
    const char *const *layers;
    uint32_t extension_count;
    const char *const *extensions;
};

struct vulkan_extension {
    char name[VULKAN_NAME_BYTES];
    uint32_t version;
};

struct vulkan_group {
    struct vulkan_header header;
    uint32_t count;
    vulkan_handle members[VULKAN_MOST_IN_GROUP];
    uint32_t allocates_on_subsets;
};

struct vulkan_properties {
    uint32_t api_version, driver_version, vendor, model, type;
    char name[VULKAN_NAME_BYTES];
    uint8_t pipeline_cache_uuid[VULKAN_UUID_BYTES];
    uint64_t limits[66];
};

struct vulkan_properties_2 {
    struct vulkan_header header;
    struct vulkan_properties properties;
};

struct vulkan_id_properties {
    struct vulkan_header header;
    uint8_t device_uuid[VULKAN_UUID_BYTES], driver_uuid[VULKAN_UUID_BYTES], luid[8];
    uint32_t node_mask, has_luid;
};

struct vulkan_memory_type {
    uint32_t flags, heap;
};

struct vulkan_heap {
    uint64_t size;
    uint32_t flags;
};

struct vulkan_memory_properties {
    uint32_t type_count;
    struct vulkan_memory_type types[VULKAN_MOST_MEMORY_TYPES];
    uint32_t heap_count;
    struct vulkan_heap heaps[VULKAN_MOST_HEAPS];
};

struct vulkan_memory_properties_2 {
    struct vulkan_header header;
    struct vulkan_memory_properties properties;
};

struct vulkan_budget {
    struct vulkan_header header;
    uint64_t budgets[VULKAN_MOST_HEAPS], usages[VULKAN_MOST_HEAPS];
};

struct vulkan_memory_request {
    struct vulkan_header header;
    uint64_t size;
    uint32_t memory_type;
};

/* How both kinds of import begin. With a handle type of 0 nothing is imported. */
struct vulkan_import {
    struct vulkan_header header;
    uint32_t handle_type;
};

struct vulkan_requirements {
    uint64_t size, alignment;
    uint32_t memory_types;
};

struct vulkan_requirements_2 {
    struct vulkan_header header;
    struct vulkan_requirements requirements;
};

struct vulkan_image_query {
    struct vulkan_header header;
    vulkan_handle image;
};

/* Names one plane of an image, in a bind or in a query. */
struct vulkan_plane {
    struct vulkan_header header;
    uint32_t aspect;
};

/* Of a buffer or of an image. */
struct vulkan_bind {
    struct vulkan_header header;
    vulkan_handle resource, memory;
    uint64_t offset;
};

/* Of VK_EXT_debug_utils or of VK_EXT_debug_marker. */
struct vulkan_object_name {
    struct vulkan_header header;
    uint32_t object_type;
    vulkan_handle object;
    const char *name;
};

#endif
