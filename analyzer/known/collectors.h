/* What functions' names say about who frees a block, and why. */
#ifndef ANALYZER_COLLECTORS_H
#define ANALYZER_COLLECTORS_H

#include "known/frames.h"

enum collector {
    NO_COLLECTOR,
    POOL_COLLECTOR, /* an allocator empties its cache */
    EXPLICIT_TRIM,  /* the program asks it to */
    PYTHON_COLLECTOR,
    JAVA_COLLECTOR,
};

/* Returns the collector that the innermost `count` frames name. */
enum collector collector_in(const GArray *frames, guint count);

/* Whether the stack names a collector of dead objects, as opposed to one that empties a cache. */
bool names_garbage_collector(const GArray *frames);

/* Whether one of the innermost `count` frames is named for making room, as a cache does. It is a weaker sign
 * than a collector's name. */
bool names_making_room(const GArray *frames, guint count);

/* Whether a function is named for handing out memory, or as part of something that does. */
bool names_allocator(const char *function);

/* Whether a function is named for a job in which it is normal to free one block and then allocate another: a
 * resize, a ring, a queue, or a worker's loop. */
bool names_replacement(const char *function);

/* Whether the user's innermost function, or one beneath it, is named as part of a pool or a cache. */
bool names_pool(const GArray *frames);

/* Whether the innermost Python function is a library's, and is named for emptying something, as a metric's
 * reset() is. */
bool names_librarys_emptying(const GArray *frames);

#endif
