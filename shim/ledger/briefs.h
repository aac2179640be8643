/* A loop that frees each block right after making it is the fastest that a program can go, and so the one in
 * which the ledger's cost shows most. Its blocks are brief. Most of them need no record at all, and are only
 * counted. */
#ifndef SHIM_LEDGER_BRIEFS_H
#define SHIM_LEDGER_BRIEFS_H

#include "ledger/young.h"

/* Takes in the events up to `end` for as long as they are such a loop's, and go on being so for
 * RECENT_EVENTS. So no second free can come soon enough to name a block that has no record. Returns how many
 * it took, which may be none. Call it only when young_take() may be called. */
size_t briefs_take(struct ledger *ledger, struct event *events, const struct event *end);

#endif
