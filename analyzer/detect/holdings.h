/* What each rank of a parallel job held at its own peak, and from which lines. */
#ifndef ANALYZER_HOLDINGS_H
#define ANALYZER_HOLDINGS_H

#include "detect/analysis.h"

enum {
    MOST_HELD_LINES = 32,
    /* A line goes by this many of the user's innermost frames, since many share an allocating helper. */
    LINE_FRAMES = 3,
};

struct held_line {
    const char *key; /* from line_key() */
    const char *call;
    uint32_t stack;
    uint64_t bytes;
};

/* The most device memory that one process had in use. What a pool keeps idle is not in use. */
struct holding {
    const struct process *process;
    uint64_t peak_bytes;
    GArray *lines; /* struct held_line, the largest first */
};

struct holdings;

/* Begins to watch the replay. */
struct holdings *holdings_start(struct model *model);
/* Frees the holdings. */
void holdings_free(struct holdings *holdings);

/* Returns an empty array of struct holding, which frees their lines. */
GArray *holding_array_new(void);
/* Returns such an array for the processes that have a rank, as far as the replay has come. */
GArray *holdings_list(const struct holdings *holdings, struct analysis *analysis);

/* Returns the frames that stand for the stack's line: at most `most` of the user's innermost, or of any if
 * none is the user's. */
GArray *line_frames(const GArray *frames, guint most);
/* Returns a text for those frames which is the same on every host. Equal texts get the same pointer. */
const char *line_key(struct symbols *symbols, uint32_t stack, guint most);

#endif
