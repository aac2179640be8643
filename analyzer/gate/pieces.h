/* A finding may gather many stacks. The gate judges it piece by piece, so that to excuse one stack hides no
 * other, and so that files which were written for each stack apart still apply. */
#ifndef ANALYZER_PIECES_H
#define ANALYZER_PIECES_H

#include "detect/analysis.h"

/* What one stack has of a finding. */
struct piece {
    uint32_t stack;
    uint32_t allocation; /* the same as `stack`, unless that is the retain of a pooled buffer */
    uint64_t bytes, count;
    uint64_t former_bytes, former_count; /* without what the shutdown freed, which gputrace 0.1.0 left out */
    bool was_too_few; /* gputrace 0.1.0 let so few blocks pass, so its files have no entry for them */
    const char *former_functions; /* set if the piece comes from a report, and so has no recorded stack */
    bool suppressed, in_baseline;
    bool is_new; /* no line of the baseline covers it, although one covers another piece */
};

/* Returns a table with an array of struct piece for each finding of `analysis`. Leaks have their former
 * figures only `with_former_figures`, since those cost a walk over the live blocks. */
GHashTable *pieces_of_findings(struct analysis *analysis, bool with_former_figures);

/* Returns the functions that gputrace 0.1.0 made the piece's fingerprint of, as a new string. */
char *piece_former_functions(struct symbols *symbols, const struct piece *piece);

#endif
