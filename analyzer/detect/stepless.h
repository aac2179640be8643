/* Blocks that came up to the very end with no step between them. Loading and leaking look alike then, so this
 * weighs what else is known. */
#ifndef ANALYZER_STEPLESS_H
#define ANALYZER_STEPLESS_H

#include "detect/failures.h"
#include "detect/survivors.h"

enum story {
    STORY_LOADING,
    STORY_EITHER,
    STORY_GROWTH,
};

struct circumstances {
    struct symbols *symbols;
    const struct failure *fatal; /* that stopped the process, or NULL */
    bool has_hidden_pool;        /* the process uses a pool whose blocks are not seen */
    bool counts_freed;           /* the blocks that the program freed at its end count too */
};

/* Returns the story that fits the survivors of `paths`, which are of one line and one process. */
enum story stepless_story(const GPtrArray *paths, const struct circumstances *circumstances);

#endif
