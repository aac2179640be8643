/* The names of a profiler's ranges and domains. Each is copied once and kept for good, so its address can be
 * handed to the program. No lock is taken, so a fork or a signal handler may come at any moment. */
#ifndef SHIM_RANGE_NAMES_H
#define SHIM_RANGE_NAMES_H

#include <stdint.h>

enum {
    LONGEST_RANGE_NAME = 1000, /* in bytes; the rest is cut off */
};

struct range_name;
struct recorder;

/* Returns the copy of `text`, which may be NULL for an empty one. Equal texts have one copy. A program that
 * numbers its names could fill the memory and the trace with them, so after a limit all new ones share a
 * name. */
struct range_name *range_name_of(const char *text);

/* Returns the name that the ranges share for which there was no room. */
struct range_name *range_name_left_out(void);

/* Returns the id of the name's text in the recorder's trace, and writes its record unless it has one. */
uint32_t range_name_id(struct recorder *recorder, struct range_name *name);

#endif
