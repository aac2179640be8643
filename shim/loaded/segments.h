/* Where an object lies in memory, and which object an address belongs to. Nothing here takes a lock. */
#ifndef SHIM_SEGMENTS_H
#define SHIM_SEGMENTS_H

#include "loaded/objects.h"

struct code_range {
    uintptr_t start, size;
};

/* An object that the calling thread is running, or will return to, and that therefore stays loaded. */
struct running_object {
    struct loaded_object object;
    struct code_range range;     /* holds the address that was asked for, and perhaps not the whole object */
    const uint8_t *unwind_index; /* its .eh_frame_hdr, or NULL */
};

/* Returns whether `address` lies in `range`. */
static inline bool range_holds(struct code_range range, uintptr_t address)
{
    return address - range.start < range.size;
}

/* Finds the object that holds `address`, and returns whether there is one. */
bool object_containing(const void *address, struct loaded_object *object);

/* Does the same, more cheaply, for an address that the calling thread will return to. */
bool object_running(uintptr_t address, struct running_object *running);

/* Returns the range from the object's first byte to its last, which is empty if it cannot be read. */
struct code_range object_extent(const struct loaded_object *object);

/* Returns where a segment lies, or an empty range. `index` counts those of this type that have all `flags`.
 */
struct code_range object_segment(const struct loaded_object *object, unsigned type, unsigned flags,
                                 unsigned index);

/* Returns where the readable segment that holds `address` lies, or an empty range. */
struct code_range object_segment_holding(const struct loaded_object *object, uintptr_t address);

/* Returns where the content of the object's note with this owner and type lies, or an empty range. */
struct code_range object_note(const struct loaded_object *object, const char owner[4], unsigned type);

#endif
