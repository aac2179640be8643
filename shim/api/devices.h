/* Gives each device a small id, and describes it in the trace the first time. */
#ifndef SHIM_DEVICES_H
#define SHIM_DEVICES_H

#include "record/definitions.h"

/* `key` is not 0 and names one device of one API. `describe` is called with no lock held. 0 if not known. */
uint16_t device_id(uint64_t key, void (*describe)(uint64_t key, struct device_description *description));

/* What the program should be told that a device of this size has. */
uint64_t device_capacity(uint64_t real);

#endif
