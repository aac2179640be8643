/* What grew until the end of the work. One line is one finding, by however many paths it was reached. */
#ifndef ANALYZER_GROWTH_H
#define ANALYZER_GROWTH_H

#include "detect/climbing.h"
#include "detect/failures.h"
#include "detect/survivors.h"

enum growth_shape {
    GROWS_UNFREED,     /* nobody freed the blocks, or only the shutdown */
    GROWS_THEN_FREED,  /* the program did, after its work */
    GROWS_UNPROVEN,    /* a program without a leak could have left the same trace */
    GROWS_BY_REPLACING /* one block at a time, each larger than the last */
};

struct growth {
    enum growth_shape shape;
    bool is_stepless;
    GPtrArray *paths; /* the one that stands for all comes first */
    char *key;        /* the user's frames that tell it from the line's other uses */
    uint64_t handles; /* if its paths make a vendor library's handles, how many */
    bool has_few_rises;
    bool has_stopped;          /* its loop ended, and other work followed */
    bool is_over_weights;      /* it may have kept something for each weight of a model */
    bool is_backlog;           /* its blocks wait in a queue that kept getting longer */
    bool keeps_climbing;       /* it frees blocks as it goes, but holds ever more */
    const struct path *filler; /* of the table whose entries it replaces, or NULL */
    enum climb climb;          /* how such a line was shown to grow */
};

struct growths {
    GPtrArray *paths; /* all of them */
    GPtrArray *all;   /* struct growth */
    GHashTable *by_path, *by_site;
    GHashTable *with_hidden_pool;  /* the processes that use a pool whose blocks are not seen */
    GHashTable *callers_that_free; /* of the paths that freed a block; NULL until it is needed */
    guint judgements;              /* for the progress bar; most paths are judged for two shapes */
};

/* Judges every process as the model has it now. */
struct growths *growths_find(struct model *model, struct symbols *symbols, const struct failures *failures);
void growths_free(struct growths *growths);

/* Whether the process was stopped in a growth that began with its work, or after its marked steps, and has
 * freed nothing. The first filling of a cache or a model looks the same. */
bool growth_may_be_filling(const struct growth *growth, const struct failures *failures);

/* Whether the growth began with the work, freed nothing until the shutdown, and was followed by other code. A
 * model that is loaded through temporaries and used once looks the same. */
bool growth_may_be_loading(const struct growth *growth);

/* Whether the growth, which may be NULL, is that of a few models that were built one after another. */
bool growth_may_keep_models(const struct growth *growth);

/* Whether a survivor of one of its paths is part of the growth. */
static inline bool growth_includes(const struct growth *growth, const struct survivor *survivor)
{
    return growth->shape == GROWS_THEN_FREED || growth->is_backlog || survivor->fate != FREED_BY_PROGRAM;
}

/* Returns the path that stands for the growth in reports. */
static inline const struct path *growth_main_path(const struct growth *growth)
{
    return growth->paths->pdata[0];
}

/* Whether what piles up are the single numbers of numbers.h. */
static inline bool growth_is_of_numbers(const struct growth *growth)
{
    return growth->shape == GROWS_UNFREED && growth_main_path(growth)->holds_numbers;
}

#endif
