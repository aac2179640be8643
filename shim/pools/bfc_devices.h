/* Which device each of TensorFlow's and JAX's allocators serves. Nothing here takes a lock. */
#ifndef SHIM_BFC_DEVICES_H
#define SHIM_BFC_DEVICES_H

#include <stdbool.h>

enum {
    /* In place of a device's ordinal, for an allocator of the host's memory. */
    ON_HOST = -2,
};

/* Stores the allocator's device in `device`. Returns false if it has not been remembered. */
bool bfc_recall_device(const void *allocator, int *device);

/* Remembers an ordinal, DEVICE_OF_SLAB or ON_HOST for the allocator. Returns false if there is no room. */
bool bfc_remember_device(const void *allocator, int device);

/* Forgets an allocator that is being destroyed, since another may be made at its address. */
void bfc_forget_device(const void *allocator);

#endif
