/* The timeline of the table of ranges in a terminal: when each row ran, and what the drivers held meanwhile.
 */
#ifndef ANALYZER_RANGE_LINES_H
#define ANALYZER_RANGE_LINES_H

#include "detect/analysis.h"
#include "detect/range_table.h"
#include "render/terminal.h"

/* Each line divides the time from `start` to `end` into equal parts. */
struct range_lines {
    uint64_t start, end;
    uint64_t memory[SPARKLINE_WIDTH]; /* the most that was held in each part */
    GHashTable *by_name;              /* a line of the same length, with 1 where the range ran */
};

/* Replays the job for the lines of `rows`, which are struct range_row. There must be at least one. */
struct range_lines range_lines_record(struct analysis *analysis, const GPtrArray *rows);

/* Frees what the lines hold. They may be all zeros. */
void range_lines_clear(struct range_lines *lines);

#endif
