/* The steps in which a line added blocks that are still there, and whether they keep coming. */
#ifndef ANALYZER_SERIES_H
#define ANALYZER_SERIES_H

#include "detect/trend.h"

typedef struct series {
    GArray *steps;          /* uint32_t; each is a rise */
    uint32_t now;           /* the clock's last step */
    uint32_t least_age;     /* younger blocks were left out, so this many last steps can show no rise */
    bool sizes_differ;      /* as in a cache by shape */
    bool may_slow_down;     /* as a buffer does that is outgrown, and grows by a factor each time */
    bool may_be_filling;    /* the process was cut short before the line had freed much */
    bool loop_goes_on;      /* the code that ran between the rises went on running after the last */
    bool may_be_rerun_cell; /* a notebook's cell made blocks of one size */
    bool may_be_warm_up;    /* programs make and try out many such objects before a short piece of work */
    /* They are code or plans, and nothing but launches came between them, which is how a warm-up runs. */
    bool is_only_tried_out;
} series_t;

/* Returns a series with no rises. */
struct series series_new(uint32_t least_age);
void series_clear(struct series *series);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(series_t, series_clear)

/* Adds a block's step, in any order. Blocks that follow each other in one step are one rise. */
void series_add(struct series *series, uint32_t step);

/* Whether the rises went on for as long as their loop did. The series must have one. */
bool series_reaches_the_end(struct series *series);

/* Whether some pauses are at least twice as long as the shortest. The series must have been judged. */
bool series_skips_rounds(const struct series *series);

/* Returns TREND_UNKNOWN for fewer than `fewest_rises`, and else TREND_LEVEL, TREND_STOPPED or TREND_RISING.
 */
enum trend series_judge(struct series *series, unsigned fewest_rises);

#endif
