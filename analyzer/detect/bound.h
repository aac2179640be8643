/* What the leaks detector asks about memory that the program divides by binding objects to it. A leak there
 * shows twice, as blocks and as the objects in them, and must be told once. */
#ifndef ANALYZER_BOUND_H
#define ANALYZER_BOUND_H

#include "detect/analysis.h"

/* Whether the path's blocks are slabs that objects are bound to. */
static inline bool path_is_divided(const struct path *path)
{
    return path->site->tenant && site_has(path->site, TRAIT_DIVISIBLE);
}

/* Whether most of those were left behind with nothing in them, so that they are the leak themselves. */
bool slabs_were_left_empty(const struct model *model, const struct path *path);

/* Whether this one of them is no fault of its own: its allocator keeps it, or the objects in it are told. */
bool slab_is_excused(struct analysis *analysis, const struct path *path, const struct survivor *slab);

/* Whether a bound object that is no part of any growth needs no finding: its memory is gone, or is told. */
bool bound_object_is_excused(struct analysis *analysis, const struct survivor *survivor);

/* Whether the survivor is a bound object whose memory was freed under it. */
bool survivor_is_orphan(const struct model *model, const struct survivor *survivor);

/* Returns the bytes that only this survivor holds. */
uint64_t survivor_bytes(const struct model *model, const struct survivor *survivor);

#endif
