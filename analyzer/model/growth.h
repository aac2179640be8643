/* When a site's count of live blocks set new highs, kept in constant space. */
#ifndef ANALYZER_GROWTH_H
#define ANALYZER_GROWTH_H

#include <stdint.h>

enum {
    GROWTH_SAMPLES = 16,
    /* Fewer blocks than this are never called a trend. */
    GROWTH_MINIMUM = 8,
};

/* A moment on both of a process's clocks. */
struct instant {
    uint64_t time, ordinal;
};

struct growth {
    struct instant first, last_rise;
    uint64_t peak_count;
    uint64_t frees_at_first, frees_at_last_rise; /* the whole process's */
    uint64_t own_frees_at_last_rise;
    /* samples[i] is when the count first reached (i + 1) * stride. */
    uint64_t stride;
    struct instant *samples;
};

/* Notes that the count has reached peak_count + 1. */
void growth_rise(struct growth *growth, struct instant now, uint64_t process_frees, uint64_t own_frees);

/* When the count first reached `count`, or a sample's width before. */
struct instant growth_reached(const struct growth *growth, uint64_t count);

#endif
