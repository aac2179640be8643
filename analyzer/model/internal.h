/* What the files of the model share. */
#ifndef ANALYZER_MODEL_INTERNAL_H
#define ANALYZER_MODEL_INTERNAL_H

#include "model/model.h"

/* blocks.c. A pointer to a block is good until the next block_add(). */

void blocks_init(struct model *model);
void blocks_free(struct model *model);
/* Listed under its handle, which no other block may have. */
struct block *block_add(struct model *model, uint32_t process, unsigned kind, uint64_t handle);
void block_unlist(struct model *model, struct block *block);
/* Block 0 is all zeros, and copying it is several times as fast as the compiler's way of clearing. */
static inline void block_init(const struct model *model, struct block *block, uint32_t process, unsigned kind,
                              uint64_t handle, uint32_t next)
{
    *block = model->blocks[0];
    block->handle = handle;
    block->next = next;
    block->process = process;
    block->kind = (uint8_t)kind;
    block->listed = true;
}

/* Makes a freed block that is still listed as good as a new one with its handle. */
static inline void block_reset(struct model *model, struct block *block)
{
    model->graves[block->grave] = 0;
    block_init(model, block, block->process, block->kind, block->handle, block->next);
}

/* Marks it freed. It stays listed until later frees push it out. */
void block_bury(struct model *model, struct block *block);
void block_touch(struct block *block, unsigned operation, uint32_t stack);

static inline uint32_t *block_bucket(const struct model *model, uint32_t process, uint64_t handle)
{
    return &model->buckets[(handle + ((uint64_t)process << 48)) * 0x9e3779b97f4a7c15 >>
                           (64 - model->bucket_bits)];
}

static inline struct block *block_find(const struct model *model, uint32_t process, unsigned kind,
                                       uint64_t handle)
{
    for (uint32_t at = *block_bucket(model, process, handle); at; at = model->blocks[at].next) {
        struct block *block = &model->blocks[at];
        if (block->handle == handle && block->kind == kind && block->process == process)
            return block;
    }
    return NULL;
}

/* A live block of a driver's, of any kind but `except`. */
struct block *block_find_memory(const struct model *model, uint32_t process, uint64_t handle,
                                unsigned except);

static inline uint32_t block_index(const struct model *model, const struct block *block)
{
    return (uint32_t)(block - model->blocks);
}

/* accounts.c */

struct site *model_site(struct model *model, struct process_state *process, const struct event *event,
                        uint16_t device);
struct share *model_share(struct thread_state *thread, uint16_t device);
/* Adds the block's bytes to its site, thread and device, or takes them off. Either may be repeated. */
void account(struct model *model, struct block *block, bool held);
/* Takes what the process still holds off the devices. */
void account_process_end(struct model *model, struct process_state *process);
uint64_t *scope_count(struct process_state *process, uint64_t scope);

/* lifetime.c */

void apply_create(struct model *model, struct thread_state *thread, const struct event *event);
void apply_reference(struct model *model, struct thread_state *thread, const struct event *event);
void apply_release(struct model *model, struct thread_state *thread, const struct event *event);
/* With `result` NULL, for a call that never returned. */
void apply_result(struct model *model, struct thread_state *thread, const struct event *result);

/* plans.c and pools.c */

void apply_plan(struct model *model, struct thread_state *thread, const struct event *event);
void pool_adopt(struct model *model, struct thread_state *thread, struct block *block,
                const struct event *event);

/* selection.c */

bool selection_resolve(struct model *model);

#endif
