/* For each name of a range: how often it ran, its peak, and what it left behind. */
#ifndef ANALYZER_RANGE_TABLE_H
#define ANALYZER_RANGE_TABLE_H

#include "model/model.h"

/* All the runs that have one name, in any thread or process. */
struct range_row {
    const char *name;
    uint64_t count, unfinished;
    uint64_t first_start, last_end;
    uint64_t time;        /* that the runs took, summed */
    struct range_use use; /* the highest peak of one run, and the sums of the rest */
};

struct range_table {
    GPtrArray *rows; /* struct range_row, in the order of their first beginning */
    GHashTable *by_name;
};

/* Returns a table that the replay fills with the runs that reach between --from and --to. */
struct range_table *range_table_start(struct model *model);
/* Returns a new array of the rows that have a run, in their order. Of more than `most` it keeps up to half
 * for what they left behind, and the rest for their peaks. */
GPtrArray *range_table_rows(const struct range_table *table, guint most);
/* Frees the table, which may be NULL. */
void range_table_free(struct range_table *table);

#endif
