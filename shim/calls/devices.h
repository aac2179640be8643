/* Gives each device a small id, and describes it in the trace the first time. */
#ifndef SHIM_DEVICES_H
#define SHIM_DEVICES_H

#include "record/definitions.h"

/* Fills in the description, which starts as zeros, of the device that an API knows by `key`. It is called
 * with no lock held. */
typedef void device_describer(uint64_t key, struct device_description *description);

/* Returns the id of the device that `describe` knows by `key`, or 0 if it cannot have one. Devices of
 * different APIs that have the same UUID get the same id. */
uint16_t device_id(uint64_t key, device_describer *describe);

/* Returns the size that the program should be told for a device whose real size is `real`. */
uint64_t device_capacity(uint64_t real);

#endif
