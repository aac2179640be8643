/* Memory that a library takes for its own upkeep. Whichever line came first pays for it, so it says nothing
 * about that line. */
#ifndef ANALYZER_UPKEEP_H
#define ANALYZER_UPKEEP_H

#include "known/libraries.h"

enum upkeep {
    NO_UPKEEP,
    UPKEEP_SET_UP, /* made once and kept, such as a handle's workspace */
    UPKEEP_SLAB,   /* of a library's pool or cache */
};

/* Returns what a block from this stack is. `pool` names the pool that it comes from, and is NULL for a
 * driver. For a slab, `*library` is set to its owner. */
enum upkeep upkeep_in(const GArray *frames, const char *pool, const struct process *process,
                      const struct library **library);

/* Returns the name that the library's pool has in a trace, or NULL if the shim never sees into it. */
const char *followed_pool_of(const struct library *library);

#endif
