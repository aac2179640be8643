/* Measures one stretch after another of a running process, such as its tests: the most that the blocks made
 * in a stretch held at once, and what is left of them. An answer costs what the stretch did, however long the
 * process has run. meter.c counts, charges.c says what counts, and blame.c names the lines. */
#ifndef ANALYZER_METER_H
#define ANALYZER_METER_H

#include "detect/analysis.h"
#include "known/upkeep.h"

struct holding {
    uint64_t bytes, count;
};

/* One site's blocks that were made in the stretch. What it held at the peak is saved before it next changes.
 */
struct tally {
    const struct site *site;
    struct holding now, at_peak;
    uint64_t peak_stamp;
};

/* Whether a block counts. */
enum charge {
    CHARGE_NONE,
    CHARGE_PEAK, /* the slab of a pool that is not seen into: it was needed, and is no leak */
    CHARGE_FULL,
};

struct charges {
    GPtrArray *by_site;        /* struct origin, or NULL */
    GHashTable *by_inner_part; /* the same, by the id of the part of a stack beneath the user's line */
    GPtrArray *slab_owners;    /* struct library: the caches that have bought memory on a device */
};

struct meter {
    struct analysis *analysis;
    struct charges charges;
    bool is_counting;
    uint64_t first_ordinal; /* the process's count of creations when the stretch began */
    GArray *entries;        /* struct entry, by a block's index */
    GHashTable *tallies;    /* struct tally by site */
    uint64_t bytes, peak_bytes, peak_stamp;
    struct holding left; /* the live blocks with CHARGE_FULL */
};

/* meter.c */

/* Begins to watch `analysis`, which must have one process and must not have been replayed. */
struct meter *meter_new(struct analysis *analysis);
/* Frees the meter with its analysis. */
void meter_free(struct meter *meter);
/* Applies every event that the process has written so far. Returns false if it had to leave some. */
bool meter_catch_up(struct meter *meter);
/* Forgets the last stretch, and begins another. */
void meter_start(struct meter *meter);
/* Brings `peak_bytes` up to date. */
void meter_take_peak(struct meter *meter);
/* Returns what the tally held at the peak. */
struct holding tally_at_peak(const struct meter *meter, const struct tally *tally);
/* Returns why the figures cannot be trusted, as a new string, or NULL. */
char *meter_obstacle(struct meter *meter);

/* charges.c */

/* These two make and free what `charges` holds. */
void charges_init(struct charges *charges);
void charges_clear(struct charges *charges);
/* Returns how a block of this site and size counts. */
enum charge charge_of(struct meter *meter, const struct site *site, uint64_t size);
/* Returns the id of the part of a stack that a test runner called, or `stack` if it shows no runner. */
uint32_t stack_without_runner(struct job *job, uint32_t stack);
/* Returns the name of a framework whose pool holds device memory and is not seen into, or NULL. */
const char *unseen_framework(const struct meter *meter);

/* blame.c */

/* The blocks that one way through the user's code made. */
struct blame {
    const struct site *site; /* the one that holds most */
    uint32_t stack;          /* that site's, without the test runner's frames */
    uint64_t site_bytes;
    struct holding held;
};

/* Returns the struct blames for the stretch's peak, or else for what is left of it, largest first. */
GArray *blame_lines(struct meter *meter, bool at_peak);

#endif
