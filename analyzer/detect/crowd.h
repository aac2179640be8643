/* How many workers fit on a device. A worker is a thread or a whole process. */
#ifndef ANALYZER_CROWD_H
#define ANALYZER_CROWD_H

#include "detect/analysis.h"

struct crowd {
    const struct device *device;
    uint64_t capacity;
    bool is_of_processes;
    uint64_t count;        /* of the workers that there were */
    uint64_t worker_bytes; /* of the hungriest */
    uint64_t common_bytes; /* that the workers need beside them, however many they are */
};

/* Each of these takes a struct thread_bytes for every thread that held a part of the device. */

/* Returns the crowd of the threads other than the main ones. If there are none, its count is 0. */
struct crowd crowd_of_threads(struct model *model, const GArray *holders, const struct device *device,
                              uint64_t capacity);
/* Returns the crowd of their processes. */
struct crowd crowd_of_processes(struct model *model, const GArray *holders, const struct device *device,
                                uint64_t capacity);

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
    return crowd->is_of_processes ? "process" : "thread";
}

/* Returns a new text such as "At 400 MiB each, 2 such processes fit". */
char *crowd_describe(const struct crowd *crowd);

#endif
