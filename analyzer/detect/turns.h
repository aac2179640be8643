/* Whether two lines grow in step. Each line is a list of paths of one process, and its first path has
 * survivors. */
#ifndef ANALYZER_TURNS_H
#define ANALYZER_TURNS_H

#include "detect/survivors.h"

enum order {
    AS_MADE,
    AS_FREED,
};

/* Returns 0 unless the two lines take turns, each with a fixed number of survivors. Otherwise it returns how
 * far on average one line's turn is from the other's, on the nearer side. */
uint64_t distance_of_turns(const GPtrArray *one, const GPtrArray *other, enum order order);

/* Whether both lines free their blocks in some rounds, and lose them in the same others. */
bool are_lost_in_the_same_rounds(const GPtrArray *one, const GPtrArray *other);

#endif
