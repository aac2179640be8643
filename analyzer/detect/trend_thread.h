/* The trend of one thread's survivors. trend.c puts those of all threads together. */
#ifndef ANALYZER_TREND_THREAD_H
#define ANALYZER_TREND_THREAD_H

#include "detect/run.h"
#include "detect/series.h"
#include "detect/trend.h"

enum {
    FEWEST_HANDLES = 3,
    /* Launches are only counted to within a factor of two, both between the blocks and after them. */
    LAUNCHES_SLACK = 4,
    /* With no work between them, a pool of handles can be this large: one for each of a device's streams. */
    LARGEST_HANDLE_POOL = 32,
};

/* What the threads show that have too few rises to be judged alone. */
struct small_threads {
    guint threads, rising;
    uint64_t rises;
};

/* Returns how many rises it takes to show growth in a thread that has this many survivors. */
unsigned fewest_rises(const struct sample *sample, guint blocks);

/* Judges the run, which is part of the sample, and counts its thread in `small`. */
enum trend trend_of_thread(const struct sample *sample, struct run run, uint32_t least_age,
                           struct small_threads *small);

/* Tells the series what speaks for a cache in the run, which may be several threads'. */
void note_signs_of_cache(struct series *series, const struct sample *sample, struct run run);

/* Returns the site whose block the thread had freed last at this birth, or NULL. */
const struct site *companion_of(const struct sample *sample, struct birth born);

/* Whether the site that the thread freed from last made no block once the run had begun. */
bool has_no_temporaries_among(const struct sample *sample, struct run run);

/* Whether the thread took no step after the run's newest block, and did no other work. */
bool is_stepless_to_the_end(const struct sample *sample, struct run run);

#endif
