/* The patterns of suppression rules, and an index that tries many of them on a name at once. */
#ifndef ANALYZER_PATTERNS_H
#define ANALYZER_PATTERNS_H

#include <glib.h>
#include <stdbool.h>

/* Whether part of `text` matches, with * for any run, and ^ and $ for its ends. NULL matches nothing. */
bool pattern_matches(const char *pattern, const char *text);

struct pattern_index;

/* Takes an array of patterns, keeps a reference to it, and returns their index. */
struct pattern_index *pattern_index_new(GPtrArray *patterns);
/* Frees an index, or does nothing with NULL. */
void pattern_index_free(struct pattern_index *index);
/* Returns the positions (guint) of the patterns that match `text`, either as it is or as reports print it.
 * A position may be there twice. The array belongs to the index. */
const GArray *pattern_index_find(struct pattern_index *index, const char *text);

#endif
