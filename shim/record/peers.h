/* Each rank of a parallel job is a run of its own. One that starts late must not take the trace of one that
 * has finished for the leftover of an earlier run. */
#ifndef SHIM_PEERS_H
#define SHIM_PEERS_H

#include <stdbool.h>

/* Returns whether the open trace is that of another rank of the launch that this process belongs to. */
bool is_trace_of_peer(int descriptor);

#endif
