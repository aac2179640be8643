/* How one file takes a trace's place. Those with an int result return 0, or a negative errno. Call these on
 * the side stack. */
#ifndef SHIM_SUCCESSION_H
#define SHIM_SUCCESSION_H

#include "record/trace_file.h"

/* Makes an empty `successor` beside the trace, with the trace's header. */
int succession_begin(struct trace_file *successor, struct trace_file *trace);

/* Gives the successor the trace's name, and makes `trace` stand for it. The old file is left in
 * `predecessor`, without a name. The successor must have all that was appended to the trace. */
int succession_complete(struct trace_file *trace, struct trace_file *successor,
                        struct trace_file *predecessor);

/* Removes a successor that has not taken over. */
void succession_abandon(struct trace_file *successor);

/* Gives some of the predecessor's room back to the disk, and returns whether there is more. */
bool succession_discard_some(struct trace_file *predecessor);

/* Removes the successor that a process which is gone left beside the trace at `path`. */
void succession_remove_leftover(const char *path);

#endif
