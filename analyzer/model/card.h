/* The whole of a device, as nvidia-smi shows it. The trace has the program's blocks, and now and then a
 * reading of the driver's own count. This divides the difference. */
#ifndef ANALYZER_CARD_H
#define ANALYZER_CARD_H

#include "model/model.h"

/* The objects from one site, and an estimate of what the driver holds for them. */
struct driver_objects {
    const struct site *site; /* NULL if there are none */
    uint64_t count, bytes;
};

/* What filled a device at one moment. The four parts add up to all that was in use. */
struct card_split {
    uint64_t time;
    uint64_t blocks; /* the program's, without what pools keep idle */
    uint64_t idle;   /* in pools of any sort */
    uint64_t driver; /* its own, for contexts, code and other objects */
    uint64_t other;  /* other processes', and whatever cannot be explained */

    uint64_t idle_in_driver;         /* the part of `idle` that the driver's pools keep */
    uint64_t in_objects;             /* the part of `driver` that is beyond each process's first context */
    struct driver_objects costliest; /* among those */
    bool is_read;                    /* if not, the driver was never asked, and `driver` and `other` are 0 */
    bool is_listed;     /* the driver listed its processes; if not, `driver` and `other` are estimates */
    bool lacks_context; /* a context could not be measured, and is part of `other` */
};

/* A process that the driver lists on a device. */
struct tenant {
    uint32_t pid;
    const char *name; /* NULL if it is not known */
    uint64_t bytes;   /* 0 if they are not known */
};

/* The lowest reading in a stretch of the work. */
struct card_floor {
    bool is_read, is_listed;
    uint64_t time;
    uint64_t traced; /* all the blocks of the job, host memory included */
    uint64_t driver, other;
};

enum {
    CARD_FLOORS = 64,
};

/* Return the split of the job's device `id`: as the replay has it now, when the traced blocks were at their
 * peak, and when most was in use. Between readings the last one stands. */
struct card_split card_now(struct model *model, uint32_t id);
struct card_split card_at_peak(struct model *model, uint32_t id);
struct card_split card_at_fullest(struct model *model, uint32_t id);

/* Returns all that was in use. */
static inline uint64_t card_used(const struct card_split *split)
{
    return split->blocks + split->idle + split->driver + split->other;
}

/* Returns what reports call the part `other`. */
static inline const char *card_other_name(const struct card_split *split)
{
    return split->lacks_context ? "the program's context, other processes or unknown"
                                : "other processes or unknown";
}

/* Returns a reference to the struct tenants of the device's latest list that are not traced, largest first,
 * or NULL if there is none. Unless the split is listed, the traced processes may be among them by other pids.
 */
GArray *card_tenants(struct model *model, uint32_t id);

/* Returns the device's floors over stretches of equal work, and in `count` how many there are. Work is
 * counted in steps and launches. */
const struct card_floor *card_floors(struct model *model, uint32_t id, unsigned *count);

/* Returns an estimate of what the driver holds for the site's live objects. */
uint64_t site_driver_bytes(const struct site *site);
/* Returns the same for the moment when the site had most objects. */
uint64_t site_most_driver_bytes(const struct site *site);

/* driver_pools.c */

/* One of a driver's own pools. Its blocks count as the driver's, and it keeps some of what they leave. */
struct driver_pool {
    const char *name; /* that of its row in model->driver_pools; NULL until it has served a block */
    uint64_t used, idle;
    uint64_t last_read; /* what the driver last said that it had reserved */
    bool is_read;
    bool is_closed; /* the program asked for its end, and no reading has shown that the driver refused */
    uint64_t threshold;
    uint32_t threshold_stack; /* 0 if the program never set one */
    uint32_t first_stack;     /* of its first block */
    uint16_t trimmer;         /* the call that makes it give its memory back */
    const struct site *maker; /* where the program made it, if that is known and it has a threshold */
    uint64_t makers_idle;     /* of all its maker's pools; only driver_pool_idlest() sets this */
    struct pool *row;
    struct pool_device *place;
};

/* Returns what the pools that `maker` made keep idle now, or kept when their process ended. */
uint64_t driver_pools_idle_of(struct model *model, const struct site *maker);

/* Returns the driver's pool that keeps most idle on the device now. Its `name` is NULL if none keeps any. */
struct driver_pool driver_pool_idlest(const struct model *model, uint32_t device);

#endif
