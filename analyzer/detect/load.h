/* Who held a device at one moment. A load is taken as the replay passes, so no trace is read twice for it. */
#ifndef ANALYZER_LOAD_H
#define ANALYZER_LOAD_H

#include "detect/finding.h"
#include "model/card.h"
#include "model/pins.h"

struct site_load {
    const struct site *site;
    uint64_t bytes, count;
};

/* The pool on the device that kept most memory idle. */
struct idle_pool {
    const char *name; /* NULL if none kept any */
    uint64_t bytes;
    uint64_t reserved;
    uint64_t largest_gap; /* 0 if it is not known */
    GArray *pins;         /* struct pin, largest first; NULL if they were not looked for */
    bool is_of_bindings;  /* its blocks are bound objects; this is only set along with `pins` */
    uint64_t empty_bytes; /* of such a pool's slabs that have nothing in them */
};

struct load {
    uint32_t device;
    uint64_t bytes;
    GArray *sites;   /* struct site_load */
    GArray *threads; /* struct thread_bytes, largest first */
    struct idle_pool idle;
    struct card_split card;
    /* The rest are not known at a peak. */
    GArray *tenants;                    /* as card_tenants() gives them */
    struct driver_pool driver_pool;     /* the one that kept most idle */
    struct driver_objects reservations; /* those that took most address space, which is their `bytes` */
};

/* Returns a load in which nothing is held. */
struct load *load_new(uint32_t device);
/* These return a new reference to the device's load: as the model has it now, and as it was at its peak. */
struct load *load_now(struct model *model, uint32_t device);
struct load *load_at_peak(struct model *model, uint32_t device);
struct load *load_acquire(struct load *load);
void load_release(struct load *load);
typedef struct load load_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(load_t, load_release)

/* Takes loads for a run of failures, at a cost that stays in proportion to the events. */
struct loads *loads_new(struct model *model);
/* Returns the load at a failed request for `size` bytes. In a flood of failures it may be a recent one, or
 * lack the largest gap and the pins. Those are looked for if a pool keeps `size` bytes idle. */
struct load *loads_take(struct loads *loads, uint32_t device, uint64_t size);
void loads_free(struct loads *loads);

struct holder {
    uint32_t stack; /* canonical */
    uint16_t call;
    uint32_t origin; /* as site_origin() gives it */
    uint64_t bytes, count;
    const char *pool;    /* that its blocks come from, or NULL */
    const char *idle_in; /* the pool whose idle memory this is, or NULL */
};

/* Returns the load's largest sites as struct holder, largest first, with those that read the same merged. */
GArray *load_holders(const struct load *load, struct symbols *symbols);

struct process_bytes {
    const struct process *process;
    uint64_t bytes;
};

/* Sums an array of struct thread_bytes. Returns struct process_bytes, largest first, without empty ones. */
GArray *sum_by_process(const GArray *threads);

/* Adds the load's sites and threads to a finding. */
void finding_add_holders(struct finding *finding, const struct load *load, struct symbols *symbols);

#endif
