/* Each device's memory over time, in bounded space, from a second replay. Every sample is a moment that
 * really was. Where there are too many, each stretch keeps its highest, its lowest and its last. */
#ifndef ANALYZER_TIMELINE_H
#define ANALYZER_TIMELINE_H

#include "detect/analysis.h"

enum dimension {
    BY_SITE,
    BY_THREAD,
    BY_PROCESS,
    BY_POOL, /* what each has handed out, and what each keeps idle */
    DIMENSION_COUNT,
};

/* One of a lane's largest holders. What the others hold is the rest of the total. */
struct series {
    enum dimension dimension;
    uint32_t stack; /* canonical */
    uint16_t call;
    const struct thread *thread;
    const struct process *process;
    const char *pool, *idle_in; /* as site_pool() and site_idle_in() give them */
};

/* The whole of a device, as model/card.h divides it. */
enum card_column {
    CARD_BLOCKS,
    CARD_IDLE,
    CARD_DRIVER,
    CARD_OTHER,
    CARD_IS_ESTIMATE, /* 1 while the two before are estimates */
    CARD_COLUMN_COUNT,
};

/* The first failure of a stretch stands for them all. */
struct lane_failure {
    uint64_t time, size, count;
    uint16_t call;
};

enum {
    SAMPLE_TIME,
    SAMPLE_TOTAL,
    SAMPLE_SERIES, /* and one more for each, and then those of the card */
};

struct lane {
    const struct device *device; /* NULL: pinned and managed memory, which counts against no device */
    GArray *series, *failures;
    GArray *samples; /* rows of uint64_t */
    bool thinned;
    const char *card_other; /* what to call CARD_OTHER; NULL if the driver was never asked, and there are no
                               card columns */
};

/* Returns where the lane's samples have this part of the card. */
static inline size_t lane_card_column(const struct lane *lane, enum card_column part)
{
    return SAMPLE_SERIES + lane->series->len + part;
}

/* Returns how many numbers each of the lane's samples has. */
static inline size_t lane_row_length(const struct lane *lane)
{
    return SAMPLE_SERIES + lane->series->len + (lane->card_other ? CARD_COLUMN_COUNT : 0);
}

/* Returns the label of the lane's device, or "host". */
static inline const char *lane_label(const struct lane *lane)
{
    return lane->device ? lane->device->label : "host";
}

struct timeline_limits {
    size_t numbers;   /* in all lanes together */
    size_t stretches; /* in one lane */
    bool with_series; /* of every dimension; those of pools are always there */
};

/* The struct lanes, ordered by label. */
GPtrArray *timeline_record(struct analysis *analysis, struct timeline_limits limits);

#endif
