/* What the files of the Vulkan wrappers share. Each wrapper takes the arguments of the symbols that name it
 * in symbols.def. */
#ifndef SHIM_VULKAN_H
#define SHIM_VULKAN_H

#include "apis/vulkan/types.h"
#include "calls/call.h"
#include "calls/devices.h"

enum vulkan_kind {
    KIND_VULKAN_NONE,
#define KIND(name, ...) KIND_VULKAN_##name,
#include "apis/vulkan/kinds.def"
#undef KIND
};

/* vkGetInstanceProcAddr, vkGetDeviceProcAddr, or a driver's form of the first. */
typedef void *vulkan_lookup(vulkan_handle owner, const char *name);

/* What a program may ask of an instance depends on the version and the extensions that it made it with. The
 * shim keeps to the same rules, or a validation layer would complain of its questions. */
struct vulkan_instance {
    vulkan_handle handle;
    vulkan_lookup *look_up; /* the real one, or NULL if it was not found */
    bool is_1_1, has_properties_2, has_ids;
};

/* A physical device. */
struct vulkan_card {
    const struct vulkan_instance *instance;
    unsigned ordinal;
};

/* A logical device. Its functions are the real ones, and any may be NULL. */
struct vulkan_device {
    uint64_t key;           /* for device_id(); it is the same for all the devices of one card */
    uint32_t host_types;    /* a bit for each memory type whose heap is not on the card */
    uint32_t counted_heaps; /* a bit for each heap that is part of the capacity */
    void (*measure_buffer)(vulkan_handle device, vulkan_handle buffer, struct vulkan_requirements *);
    void (*measure_image)(vulkan_handle device, vulkan_handle image, struct vulkan_requirements *);
    void (*measure_plane)(vulkan_handle device, const struct vulkan_image_query *,
                          struct vulkan_requirements_2 *);
    vulkan_handle card;
    uintptr_t dispatch_table; /* the first word of the device and of each of its queues */
    void (*read_budget)(vulkan_handle card, struct vulkan_memory_properties_2 *);
    struct device_description description;
    bool is_complete;
};

/* Returns the structure of this type among those that extend `header`'s, or NULL. */
static inline void *vulkan_extension_of(const struct vulkan_header *header, enum vulkan_structure_type type)
{
    struct vulkan_header *next = header->next;

    while (next && next->type != (uint32_t)type)
        next = next->next;
    return next;
}

/* Returns whether a call's result says that memory ran out. */
static inline bool vulkan_is_out_of_memory(int result)
{
    return result == VULKAN_OUT_OF_DEVICE_MEMORY || result == VULKAN_OUT_OF_HOST_MEMORY;
}

/* instance.c */

/* Finds a function by name, and hands out the shim's in its place if it is wrapped. */
void *vulkan_look_up(struct call *call, vulkan_handle owner, const char *name);
/* Only passes the call on. */
int vulkan_negotiate(struct call *call, void *interface);
/* Makes an instance, and notes what may be asked of it. */
int vulkan_create_instance(struct call *call, const struct vulkan_instance_request *request,
                           const void *allocator, vulkan_handle *instance);
/* Destroys an instance, and forgets it with its cards. */
void vulkan_destroy_instance(struct call *call, vulkan_handle instance, const void *allocator);
/* Lists an instance's cards, and notes the place of each. */
int vulkan_list_cards(struct call *call, vulkan_handle instance, uint32_t *count, vulkan_handle *listed);
/* Does the same for groups of cards. */
int vulkan_list_groups(struct call *call, vulkan_handle instance, uint32_t *count,
                       struct vulkan_group *groups);
/* Returns what is known of the physical device `handle`, or NULL. */
const struct vulkan_card *vulkan_card(vulkan_handle handle);

/* device.c */

/* Makes a logical device, and describes its card. */
int vulkan_create_device(struct call *call, vulkan_handle card, const void *request, const void *allocator,
                         vulkan_handle *device);
/* Destroys a logical device, which reclaims the memory that is left on it. */
void vulkan_destroy_device(struct call *call, vulkan_handle device, const void *allocator);
/* Returns what is known of the logical device `handle`, or NULL. */
const struct vulkan_device *vulkan_device(vulkan_handle handle);
/* Returns the trace's id for `card`, or 0 if it has no logical device. */
uint16_t vulkan_card_id(vulkan_handle card);
/* Returns the trace's id for the card of `queue`, or 0 if its device is not known. */
uint16_t vulkan_queue_id(vulkan_handle queue);
/* Returns the trace's id for the card of `device`, or 0 if `device` is NULL. */
uint16_t vulkan_device_id(const struct vulkan_device *device);

/* heaps.c */

/* Fills in the device's host types and its card's capacity. `vendor` is the card's PCI vendor. */
void vulkan_note_heaps(struct vulkan_device *device, const struct vulkan_memory_properties *memory,
                       uint32_t vendor);
/* Asks what the process may use of the card, and how much of that is left. Returns false if the driver does
 * not tell. */
bool vulkan_read_budget(const struct vulkan_device *device, uint64_t *budget, uint64_t *left);
/* Reports the card's heaps, no larger than GPUTRACE_DEVICE_MEMORY. */
void vulkan_get_heaps(struct call *call, vulkan_handle card, struct vulkan_memory_properties *memory);
/* Does the same, and for their budgets too. */
void vulkan_get_heaps_2(struct call *call, vulkan_handle card, struct vulkan_memory_properties_2 *memory);

/* memory.c */

/* Allocates or imports a block. */
int vulkan_allocate(struct call *call, vulkan_handle device, const struct vulkan_memory_request *request,
                    const void *allocator, vulkan_handle *memory);
/* Binds a buffer or an image to a part of a block. */
int vulkan_bind(struct call *call, enum vulkan_kind kind, vulkan_handle device, vulkan_handle resource,
                vulkan_handle memory, uint64_t offset);
/* Does that for each of `binds`. */
int vulkan_bind_several(struct call *call, enum vulkan_kind kind, vulkan_handle device, uint32_t count,
                        const struct vulkan_bind *binds);

/* objects.c */

/* Records the `object` that a call made on the device `id`, or its `result` if memory ran out. */
void vulkan_created(struct call *call, enum vulkan_kind kind, uint16_t id, const vulkan_handle *object,
                    int result);
/* Makes one object of a device. */
int vulkan_create(struct call *call, enum vulkan_kind kind, vulkan_handle device, const void *request,
                  const void *allocator, vulkan_handle *object);
/* Destroys an object, or frees a block. */
void vulkan_destroy(struct call *call, enum vulkan_kind kind, vulkan_handle device, vulkan_handle object,
                    const void *allocator);
/* Makes `count` pipelines for graphics or for computing. */
int vulkan_create_pipelines(struct call *call, vulkan_handle device, vulkan_handle cache, uint32_t count,
                            const void *requests, const void *allocator, vulkan_handle *pipelines);
/* Does the same for ray tracing. */
int vulkan_create_ray_pipelines(struct call *call, vulkan_handle device, vulkan_handle deferral,
                                vulkan_handle cache, uint32_t count, const void *requests,
                                const void *allocator, vulkan_handle *pipelines);
/* Names an object through VK_EXT_debug_utils. */
int vulkan_set_name(struct call *call, vulkan_handle device, const struct vulkan_object_name *naming);
/* Names an object through the older VK_EXT_debug_marker. */
int vulkan_set_marker_name(struct call *call, vulkan_handle device, const struct vulkan_object_name *naming);

/* queues.c */

/* Notes that the thread has new memory, so that its next few submissions do not count as launches. */
void vulkan_expect_uploads(void);
/* Submits work, which counts as a launch and can run out of memory. */
int vulkan_submit(struct call *call, vulkan_handle queue, uint32_t count, const void *batches,
                  vulkan_handle fence);
/* Presents a frame, which is a step of the program's main loop. */
int vulkan_present(struct call *call, vulkan_handle queue, const void *request);

#endif
