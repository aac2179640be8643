/* What users of each API are told, where a trace's traits do not say it. */
#ifndef ANALYZER_APIS_H
#define ANALYZER_APIS_H

#include "known/frames.h"

/* Whether the call of this name allocates from a pool that the driver keeps. */
bool call_is_stream_ordered(const char *call);

/* Whether the call of this name pads each row, so that its block can be far larger than what was asked for.
 */
bool call_pads_rows(const char *call);

/* Whether the call of this name pins host memory, which serves all devices alike. */
bool call_pins_host_memory(const char *call);
/* Whether the call's memory moves between the host and the devices as it is used. */
bool call_makes_managed_memory(const char *call);
/* Returns words such as "pinned host", for the call's memory that does not count against a device. */
const char *host_memory_of_call(const char *call);

/* Returns the index of the frame of the function that the user called in a runtime which is linked into their
 * program, or frames->len if they called none. */
guint linked_runtime_entry(const GArray *frames);

/* Returns the one of `free_functions`, which are a kind's, that belongs with `call` made from `frames`: the
 * runtime's or the driver's, whichever the program uses. Returns them all if the stack does not tell. */
char *paired_free_function(const char *free_functions, const char *call, const GArray *frames);

/* Returns how the code in `frames` would choose a device, to follow "Choose the device ". It is NULL if the
 * device's API has no current device, and so none that a thread starts on. */
const char *how_to_choose_device(const struct device *device, const GArray *frames);

#endif
