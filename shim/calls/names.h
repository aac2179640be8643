/* The ids of the names that a program gives to its marks, ranges, pools and objects. */
#ifndef SHIM_NAMES_H
#define SHIM_NAMES_H

#include "record/recorder.h"

/* Returns the id of `text` as a RECORD_TEXT or a RECORD_HEAP, or 0 if it can have none. A name that was used
 * lately takes no lock. */
uint64_t id_of_name(struct recorder *recorder, enum record_type type, const char *text);

#endif
