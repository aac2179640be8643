/* Whether a set of survivors shows growth. Everything here counts steps and blocks, never time.
 * doc/detectors.md gives each rule with its reason. */
#ifndef ANALYZER_TREND_H
#define ANALYZER_TREND_H

#include "detect/failures.h"
#include "detect/survivors.h"

enum {
    /* Fewer blocks than this are never called a trend, unless each is a context or a library's handle. */
    FEWEST_GROWING = 8,
    /* This many blocks of one size from one thread are no model's weights. */
    FEWEST_ALIKE = 64,
    /* Growth in less than this last part of the steps is a burst of results. */
    BURST_PART = 10,
    /* A block that is freed before this age was a temporary. */
    LASTING_AGE = 4,
};

enum trend {
    TREND_UNKNOWN, /* too little to say */
    TREND_LEVEL,   /* it stopped, or is slowing down */
    /* It grew for as long as its loop ran, and much other work followed. A loader that copies does that too.
     */
    TREND_STOPPED,
    /* It was still adding blocks at the end, but took no step meanwhile. Loading looks the same as a leak. */
    TREND_STEPLESS,
    TREND_RISING,
};

/* Survivors of one process, from one line. */
struct sample {
    const struct model *model;
    struct symbols *symbols;
    const struct failures *failures;
    const struct path *path; /* any of theirs */
    survivor_list *survivors;
    uint64_t lifetimes[AGE_CLASSES]; /* of the blocks that their sites freed in the course of the work */
    guint young;                     /* how many survivors were removed for their age */
    bool is_latest;          /* the process has allocated no more since them than between two of them */
    bool was_stopped;        /* by a kill or for want of memory, or it still runs */
    bool is_cut_short;       /* the process may have been stopped in the middle of its start-up */
    bool is_for_note;        /* no failure can come of it, so less evidence suffices */
    bool has_loaded_before;  /* a thread made many of the path's blocks before its first step, and then worked
                              */
    bool ends_at_starvation; /* memory ran out after the newest survivor, so what followed shows nothing */
    uint64_t last_ordinal;   /* of the newest survivor of any thread */
};

/* Returns how many blocks were freed in this class of age or an older one. Temporaries do not count. */
uint64_t trend_count_freed_from(const struct sample *sample, unsigned least_class);

/* Removes the survivors that prove nothing, since blocks of their age do get freed. Returns the least age
 * that counts. */
uint32_t trend_keep_evidence(struct sample *sample);

/* Judges a sample from which that has been done. It reorders the survivors, and may drop the newest. */
enum trend trend_of(struct sample *sample, uint32_t least_age);

enum enlarging {
    NOT_ENLARGING,
    ENLARGING_UNEVENLY,
    ENLARGING_EVERY_TIME,
};

/* Returns how surely the site keeps replacing one block by a larger one. */
enum enlarging trend_enlarges(const struct site *site);

#endif
