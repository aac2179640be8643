/* Where the stack of a free and that of the next allocation part. An allocator that empties its own cache is
 * the function in which they do. */
#ifndef ANALYZER_PARTING_H
#define ANALYZER_PARTING_H

#include "known/frames.h"

struct parting {
    const GArray *freeing, *buying;
    guint freeing_at, buying_at; /* the index of that function's frame in each */
};

/* Finds the innermost function that both stacks are in. Returns false if they have none in common. */
bool parting_find(const GArray *freeing, const GArray *buying, struct parting *parting);
/* Whether the function in which they part was called again on the way to the free. */
bool parting_frees_in_recursion(const struct parting *parting);

/* A path is a stack's innermost frames, which are the same whoever calls the outermost of them. Returns the
 * hash of the path that ends with frames[last]. */
uint64_t path_hash(const GArray *frames, guint last);

/* Adds to `set` each function that the stack shows twice in a row on one line, which proves a recursion. */
void recursions_add_all(GHashTable *set, const GArray *frames);
/* Returns a hash of the whole stack that is the same however often a function has called itself. A Python
 * function must be among the `recursions`. */
uint64_t hash_without_recursion(GHashTable *recursions, const GArray *frames);

/* Returns the value that `table` has for a path of the stack, or NULL. Its keys are path_hash() ^ `salt`. */
gpointer path_lookup(GHashTable *table, const GArray *frames, uint64_t salt);

/* A stack's callers are its outermost frames, which are the same whatever the innermost of them calls. Adds
 * the callers of each of its frames to `set`. */
void callers_add_all(GHashTable *set, const GArray *frames);
/* Whether `set` has the callers that begin with frames[first]. */
bool callers_are_among(GHashTable *set, const GArray *frames, guint first);

/* Whether a stack has the same path as the allocation's, up to the function in which the two part. */
bool parting_is_reached_by(const struct parting *parting, const GArray *frames);

#endif
