/* What each device, pool and site holds now, and how fast each device fills. */
#ifndef ANALYZER_GAUGES_H
#define ANALYZER_GAUGES_H

#include "detect/analysis.h"
#include "model/floors.h"

/* `reserved` is `used` and what pools keep idle. */
struct gauge {
    uint64_t used, reserved;
};

struct device_gauges {
    const struct device *device; /* NULL for pinned and managed memory, which fills no device */
    struct gauge whole;
    GHashTable *by_pool;  /* struct gauge, by the pool's name */
    GHashTable *by_stack; /* struct gauge, by the stack's id */
    struct rise rise;
    bool is_rise_unknown; /* none shows, but a fold has left too little of the past to tell */
};

struct gauges;

/* Begins to watch the replay. If `keeps_ended`, a process that has ended counts with what it held last. */
struct gauges *gauges_start(struct model *model, bool keeps_ended);
/* Frees the gauges. The model must not be replayed any further. */
void gauges_free(struct gauges *gauges);

/* Returns how many calls, to a driver or a pool, have failed for want of memory. */
uint64_t gauges_shortages(const struct gauges *gauges);

/* Returns a new array with the struct device_gauges of each device that was ever used, as they are
 * at the time `now`. */
GPtrArray *gauges_read(struct gauges *gauges, uint64_t now);

#endif
