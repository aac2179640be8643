/* What the files that look for growth share. growth.c groups the paths, and hands each group to the others.
 */
#ifndef ANALYZER_GROWTH_SEARCH_H
#define ANALYZER_GROWTH_SEARCH_H

#include "detect/growth.h"
#include "detect/trend.h"

enum {
    /* A line that leaks by more paths than this is at fault itself, and none of its callers. */
    MOST_SEPARATE_PATHS = 4,
};

/* The search of one line, or of one call of a vendor library, for growth of one shape. */
struct search {
    struct model *model;
    struct symbols *symbols;
    const struct failures *failures;
    struct growths *growths;
    /* A line that calls a library is no allocation wrapper, so its blocks live alike whoever calls it. */
    bool shares_lifetimes;
    uint64_t lifetimes[AGE_CLASSES];
    enum growth_shape shape; /* GROWS_UNFREED or GROWS_THEN_FREED, which decides what survivors count */
    bool is_for_note;        /* as a sample's */
};

/* growth_search.c */

/* Returns the path's innermost `count` frames of the user's own as text, or else its innermost frames. */
char *path_user_frames(const struct path *path, guint count);
/* Returns a new array that holds only the path. */
GPtrArray *path_alone(struct path *path);
/* Adds the ages at which the path's blocks were freed to `lifetimes`, which has AGE_CLASSES counts. */
void path_add_lifetimes(uint64_t *lifetimes, const struct path *path);
/* Appends the path to the group that `index` has for `key`, and a new group to `groups`. It takes the key. */
void add_to_group(GHashTable *index, GPtrArray *groups, char *key, struct path *path);

/* Returns an empty set of the user's lines that paths run through. */
GHashTable *call_sites_new(void);
/* Adds the path's lines, and returns whether any was new. */
bool call_sites_add(GHashTable *seen, const struct path *path);
/* Whether the set has all of the path's lines. */
bool call_sites_cover(GHashTable *seen, const struct path *path);

/* Sorts the paths by their survivors, most first. The rules ask the first path what kind of code made them
 * all, and a statement that calls a model may also make its input. */
void paths_lead_with_commonest(GPtrArray *paths);

/* Returns a sample of the path's line that has no survivors yet. */
struct sample search_sample(const struct search *search, const struct path *path);
/* Adds the survivors of `paths` that count for the search's shape. */
void search_add_survivors(const struct search *search, struct sample *sample, const GPtrArray *paths);
/* Returns the trend of the survivors of `paths`, taken together. */
enum trend search_trend(const struct search *search, const GPtrArray *paths);
/* Whether other blocks of the process, or its source, show that those of `paths` have a limit. */
bool search_knows_limit(const struct search *search, const GPtrArray *paths);

/* Keeps a copy of the growth, and takes over its paths and its key. */
void growths_add(struct growths *growths, struct growth growth);
/* Adds one more path to a growth that has been added. Its main path stays the same. */
void growths_extend(struct growths *growths, struct growth *growth, struct path *path);

/* growth_lines.c: adds the growths among `line`, which are all the paths through one line. */
void judge_line(const struct search *search, const GPtrArray *line);
/* growth_lines.c: adds those that judge_line() has left, and whose count of live blocks shows growth. */
void judge_climbs(const struct search *search, const GPtrArray *line);

/* growth_rounds.c: adds those paths of `line` that are one round of a culprit's growth to that growth. */
void add_single_rounds(struct growths *growths, const GPtrArray *culprits, const GPtrArray *line);
/* growth_rounds.c: `paths` are those of a growth by many paths. This adds the others of `line` that were left
 * at the exit too young to count, and that run through no other lines than those do. */
void add_last_paths(struct growths *growths, const GPtrArray *paths, const GPtrArray *line);

/* growth_tables.c: adds a growth for each table whose entries were replaced and not freed. */
void find_overwritten_tables(struct growths *growths);

/* growth_graphs.c: makes leaks of the unproven growths that are autograd graphs. */
void prove_kept_graphs(struct growths *growths, struct symbols *symbols);

/* growth_handles.c: `paths` are all that lie beneath one call of a vendor library. They are one growth or
 * none, and this returns which. */
bool judge_handles(const struct search *search, GPtrArray *paths);

/* growth_unproven.c: adds what may be growth among the paths of `line` that judge_line() has left. */
void note_unproven_growth(const struct search *search, const GPtrArray *line);

#endif
