/* How many workers fit on a device. */
#ifndef ANALYZER_CROWD_H
#define ANALYZER_CROWD_H

#include "detect/finding.h"

struct crowd {
    const struct device *device;
    uint64_t capacity;
    uint64_t worker_bytes; /* of the hungriest worker */
    uint64_t common_bytes; /* that the workers share, however many they are */
    bool are_processes;    /* each holder is the only one of its process, so the user thinks of those */
};

/* `holders` has a struct thread_bytes for each thread. */
struct crowd crowd_of(const GArray *holders, const struct device *device, uint64_t capacity);

/* Returns how many such workers fit, which may be none. */
static inline uint64_t crowd_fitting(const struct crowd *crowd)
{
    return crowd->worker_bytes && crowd->common_bytes < crowd->capacity
               ? (crowd->capacity - crowd->common_bytes) / crowd->worker_bytes
               : 0;
}

/* Returns "process" or "thread". */
static inline const char *crowd_noun(const struct crowd *crowd)
{
    return crowd->are_processes ? "process" : "thread";
}

/* Returns a new text such as "2 such processes fit". */
char *crowd_describe_fitting(const struct crowd *crowd);

#endif
