/* What is known of other people's pools, collectors and set-up. To teach gputrace another, add a row. */
#ifndef ANALYZER_LIBRARIES_H
#define ANALYZER_LIBRARIES_H

#include "symbols/symbols.h"

enum keeping {
    KEEPS_A_CACHE,    /* its bounded blocks are `cached` */
    KEEPS_ITS_SET_UP, /* the same, and there is nothing inside to see */
    MAY_BE_POOLED,    /* its blocks can be the user's leak, so it only adds advice */
};

/* Patterns are as mentions() takes them. */
struct library {
    const char *name;
    enum keeping keeping;
    const char *functions, *files; /* files: of a module or a source */
    const char *advice;
};

/* The first row that some frame matches, or NULL. */
const struct library *library_in(const GArray *frames);

enum collector {
    NO_COLLECTOR,
    POOL_COLLECTOR, /* an allocator empties its cache */
    EXPLICIT_TRIM,  /* the program asks it to */
    PYTHON_COLLECTOR,
    JAVA_COLLECTOR,
};

/* Looks at the innermost `count` frames. */
enum collector collector_in(const GArray *frames, guint count);

#endif
