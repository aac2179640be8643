/* Whether an amount rises steadily, in constant space and at any scale of time. Each step of a training loop
 * goes up and comes down again, so only the lowest value of each stretch of time counts. */
#ifndef ANALYZER_FLOORS_H
#define ANALYZER_FLOORS_H

#include <stdbool.h>
#include <stdint.h>

enum {
    /* A rise is steady if this many stretches in a row each have a higher floor than the one before. */
    FLOOR_STRETCHES = 6,
    /* A stretch at scale N lasts 2^N nanoseconds, so the longest lasts about 20 hours. */
    FLOOR_SCALES = 47,
};

struct floor_scale {
    uint64_t closed[FLOOR_STRETCHES]; /* the floors of the latest whole stretches, oldest first */
    uint64_t lowest, highest;         /* in the stretch that is open */
    uint64_t highest_before;          /* in the one before it */
};

/* It starts as all zeros, and its clock starts at the first value. */
struct floors {
    bool has_begun;
    unsigned finest; /* the scales below this are too fine for the amount's age */
    uint64_t began, age, value;
    struct floor_scale scales[FLOOR_SCALES];
};

struct rise {
    double per_second; /* 0 if the amount does not rise steadily */
    uint64_t swing;    /* how far above its present value the amount has lately been */
};

/* Notes that the amount has this value from `time` on. */
void floors_note(struct floors *floors, uint64_t time, uint64_t value);
/* Returns how the amount rises at `time`, by the finest scale at which it does so steadily. */
struct rise floors_rise(const struct floors *floors, uint64_t time);

#endif
