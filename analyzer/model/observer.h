/* How detectors and renderers watch a replay. */
#ifndef ANALYZER_OBSERVER_H
#define ANALYZER_OBSERVER_H

#include "model/ranges.h"

struct model;

struct misuse {
    const struct open_release *release;
    bool accepted, returned;
};

/* Any function may be NULL. They hear of the selected memory of every heap, after the model has changed. */
struct observer {
    void *state;
    void (*allocated)(void *state, struct model *model, const struct block *block, const struct event *event);
    /* The same for a site's first block alone, which costs the others nothing. */
    void (*site_began)(void *state, struct model *model, const struct block *block);
    /* `block` is NULL for one that a piece of a log never showed being made. */
    void (*freed)(void *state, struct model *model, const struct block *block, const struct event *event);
    /* The block has just been freed, but its driver has yet to destroy it. */
    void (*outlived)(void *state, struct model *model, const struct block *block, const struct event *event);
    /* The driver has destroyed a block that the program no longer had. It may not have been selected. */
    void (*destroyed)(void *state, struct model *model, const struct process_state *process,
                      const struct event *event);
    void (*failed)(void *state, struct model *model, const struct event *event, uint64_t size);
    /* A command has succeeded on a thread whose last one ran out of memory. */
    void (*recovered)(void *state, struct model *model, const struct event *event);
    void (*misused)(void *state, struct model *model, const struct misuse *misuse);
    /* A live block has turned out to be a pool's slab, so it never was its thread's demand. */
    void (*became_slab)(void *state, struct model *model, const struct block *block);
    /* A run of a range has begun, or has ended. Each that begins also ends, at the latest with its process.
     * These hear of every run, selected or not. */
    void (*range_began)(void *state, struct model *model, const struct range_run *run);
    void (*range_ended)(void *state, struct model *model, const struct range_run *run);
    /* The process's events are over, and what it holds is about to come off the devices. */
    void (*process_ending)(void *state, struct model *model, const struct process_state *process);
    /* That has happened, and `changed` was not called for it. */
    void (*process_ended)(void *state, struct model *model, const struct process_state *process);
    /* What card_now() returns for the device has changed, other than by a block. */
    void (*card_changed)(void *state, struct model *model, uint32_t device);
    /* At this moment of a folded trace, the device held `bytes` more than the blocks that were kept. */
    void (*held_more)(void *state, struct model *model, uint32_t device, uint64_t bytes);
    /* Every other change in a site's level. One block can move bytes among several sites. */
    void (*changed)(void *state, struct model *model, const struct site *site, const struct share *share,
                    int64_t bytes);
    /* A block's bytes have begun or ceased to count, for any reason: also with its slab or its context. */
    void (*accounted)(void *state, struct model *model, const struct block *block, bool held);
    /* All the changes that one block of `site` caused are made. The drivers hold `driver_bytes` more. */
    void (*settled)(void *state, struct model *model, const struct site *site, int64_t driver_bytes);
};

#endif
