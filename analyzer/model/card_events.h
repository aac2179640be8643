/* How the replay feeds the card's account and the driver's pools. Only the model includes this. */
#ifndef ANALYZER_CARD_EVENTS_H
#define ANALYZER_CARD_EVENTS_H

#include "model/card.h"
#include "model/internal.h"

/* card.c */

/* Applies one of the shim's readings. */
void apply_reading(struct model *model, struct thread_state *thread, const struct event *event);
/* Adds to what the driver's pools keep idle on a device. Taking off is adding the two's complement. */
void card_change_idle(struct model *model, uint32_t id, uint64_t bytes);
/* Returns what the pools from `maker` kept idle when their process ended. */
uint64_t card_left_idle(struct model *model, const struct site *maker);
/* Adds to that. */
void card_add_left_idle(struct model *model, const struct site *maker, uint64_t bytes);
/* Takes what the driver held for an ending process off the devices. */
void cards_end_process(struct model *model, struct process_state *process);
/* Frees a device's account. */
void card_free(struct card *card);

/* driver_pools.c */

/* Must come before a creation that has EVENT_FROM_POOL. */
void driver_pools_listen(struct model *model);
/* Applies a pool's size or threshold. */
void driver_pools_apply(struct model *model, struct process_state *process, const struct event *event);
/* Closes the accounts of an ending process's pools. */
void driver_pools_end_process(struct model *model, struct process_state *process);

/* Returns the handle by which the model knows the pool for the plans on the job's device `id`. */
static inline uint64_t plan_pool_of(uint16_t id)
{
    return PLAN_POOL + (uint64_t)id;
}

#endif
