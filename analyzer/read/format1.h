/* Trace format 1, whose kinds and calls were fixed lists and whose events had another layout. */
#ifndef ANALYZER_FORMAT1_H
#define ANALYZER_FORMAT1_H

#include "read/source.h"

/* Gives the source the kinds and calls that a trace of a later format would describe itself. */
void format1_define(struct source *source);

/* Fills in what format 1 stored differently. `action` is its operation, kind, call, device and result as one
 * word. The event's `other` must be set already. */
void format1_convert(struct source *source, struct event *event, uint64_t action, uint64_t flags);

/* The same for an event that was copied byte for byte from a ring or a chunk of plain events. */
void format1_convert_plain(struct source *source, struct event *event);

#endif
