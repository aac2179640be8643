/* What the files of the model share. */
#ifndef ANALYZER_MODEL_INTERNAL_H
#define ANALYZER_MODEL_INTERNAL_H

#include "model/block_table.h"
#include "model/model.h"

/* An observer's `allocated` or `freed`. */
struct block_listener {
    void *state;
    void (*hear)(void *state, struct model *model, const struct block *block, const struct event *event);
};

/* It goes by index, since an observer may add another. */
#define NOTIFY(model, callback, ...)                                                                         \
    do {                                                                                                     \
        for (guint index_ = 0; index_ < (model)->observers->len; index_++) {                                 \
            const struct observer *observer_ = &g_array_index((model)->observers, struct observer, index_);  \
            if (observer_->callback)                                                                         \
                observer_->callback(observer_->state, model, __VA_ARGS__);                                   \
        }                                                                                                    \
    } while (0)

/* The same for `allocated` and `freed`, which come with nearly every event, and so have lists of their own.
 */
static inline void notify_of_block(struct model *model, const GArray *listeners, const struct block *block,
                                   const struct event *event)
{
    for (guint i = 0; i < listeners->len; i++) {
        struct block_listener listener = g_array_index(listeners, struct block_listener, i);
        listener.hear(listener.state, model, block, event);
    }
}

/* Returns the key of the block that an event of `process` names. */
static inline struct block_key event_key(const struct model *model, const struct process_state *process,
                                         const struct event *event)
{
    uint16_t heap = job_heap(model->job, event->heap)->pool ? event->heap : 0;

    return (struct block_key){event->handle, process->process->id, heap, event->kind};
}

/* Returns that block, in whatever state, or NULL. */
static inline struct block *event_block(const struct model *model, const struct process_state *process,
                                        const struct event *event)
{
    return block_find(&model->blocks, event_key(model, process, event));
}

/* accounts.c */

/* Returns the site of a creation. `heap` is the pool that made it, or NULL. */
struct site *model_site(struct model *model, struct process_state *process, const struct event *event,
                        struct heap_state *heap);
/* These serve the inline functions below. */
struct share *model_new_share(struct thread_state *thread, uint16_t device);
void scope_look_up(struct process_state *process, uint64_t scope);
void account_add(struct model *model, struct block *block);
void account_take_off(struct model *model, struct block *block);
/* Changes what a site and a thread hold. Taking off is adding the two's complement. */
void account_level(struct model *model, struct site *site, struct share *share, uint64_t bytes,
                   uint64_t count);
/* Takes what the process still holds off the devices. */
void account_process_end(struct model *model, struct process_state *process);

/* Returns the thread's share of a device. */
static inline struct share *model_share(struct thread_state *thread, uint16_t device)
{
    for (struct share *share = thread->shares; share; share = share->next)
        if (share->device == device)
            return share;
    return model_new_share(thread, device);
}

/* Adds the block to all that holds it, or takes it off. Either may be repeated. */
static inline void account(struct model *model, struct block *block, bool held)
{
    if (held)
        account_add(model, block);
    else
        account_take_off(model, block);
}

/* Returns the count of the live blocks that the end of the context `scope` would reclaim. */
static inline uint64_t *scope_count(struct process_state *process, uint64_t scope)
{
    if (scope != process->last_scope)
        scope_look_up(process, scope);
    return process->last_scope_count;
}

/* lifetime.c and releases.c: each applies one event of `thread`. */

/* Begins a block. */
void apply_create(struct model *model, struct thread_state *thread, const struct event *event);
/* Applies a retain, a map or an unmap. */
void apply_reference(struct model *model, struct thread_state *thread, const struct event *event);
/* Opens a release, and closes it too if the event has its result. */
void apply_release(struct model *model, struct thread_state *thread, const struct event *event);
/* With `result` NULL, for a call that never returned. */
void apply_result(struct model *model, struct thread_state *thread, const struct event *result);

/* Notes that the driver has destroyed a watched block. */
void apply_destruction(struct model *model, struct process_state *process, const struct event *event);

/* Whether a reference, a view or a map keeps the block alive. */
static inline bool block_is_held(const struct block *block)
{
    return block_details(block)->references || block_details(block)->holders || block_details(block)->maps;
}

/* Ends a block, what lay in it, and the parents that only it kept alive. `event` is the call that did it, or
 * NULL if nobody was seen to. */
void block_end(struct model *model, struct block *block, const struct event *event);
/* Takes a block out of the table because its handle is given out again, and ends it if it was live. */
void block_displace(struct model *model, struct block *old);
/* Ends what was made in a context, up to the creation numbered `ordinal`. */
void reclaim_context(struct model *model, struct process_state *process, const struct event *release,
                     uint64_t ordinal);

/* plans.c */

/* Applies an event that builds, copies, runs or ends a plan. */
void apply_plan(struct model *model, struct thread_state *thread, const struct event *event);

/* steps.c */

/* Fills in the steps of a selected block's birth. Call it before the block is accounted. */
void steps_note_creation(struct thread_state *thread, struct block *block);
/* Notes that a selected block has been freed from `free_stack`. */
void steps_note_end(const struct block *block, uint32_t free_stack);
/* Notes a failure among its process's shortages, if it is one. */
void steps_note_failure(const struct model *model, struct process_state *process, const struct event *event);
/* Applies a step, a count of launches, a plan's run, the beginning or end of a range, or a thread's end. */
void steps_apply(struct model *model, struct thread_state *thread, const struct event *event);

/* ranges.c */

/* Applies the beginning or the end of a range. */
void ranges_apply(struct model *model, struct thread_state *thread, const struct event *event);
/* Returns the range of a block that `thread` now makes from `stack`, or 0. Its process must have ranges. */
uint32_t ranges_id_for(const struct model *model, const struct thread_state *thread, uint32_t stack);
/* Notes that `thread` now works for the thread of its process that has this tid. */
void ranges_note_waiter(struct thread_state *thread, uint64_t tid);
/* Returns the thread that waits while `thread` makes a call from `stack`, or NULL. */
struct thread_state *ranges_waiter(const struct model *model, const struct thread_state *thread,
                                   uint32_t stack);
/* Returns the thread's `open_ranges`, which are made at their first use. */
GArray *ranges_open_on(struct thread_state *thread);
/* These two end what is still open. The process must have ranges. */
void ranges_end_thread(struct model *model, struct thread_state *thread, uint64_t time);
void ranges_end_process(struct model *model, struct process_state *process);
/* These two free what the ranges of a process and of the model hold. */
void process_ranges_free(struct process_ranges *ranges);
void model_ranges_clear(struct model_ranges *ranges);

/* range_use.c: only while the runs are measured. */

/* Returns the use of the run at `index`, which is about to leave the list `open`. */
struct range_use range_use_close(GArray *open, guint index);

/* heaps.c */

/* Returns the heap of the pool `name` in this process and place, which is made at its first use. */
struct heap_state *heap_for(struct model *model, struct process_state *process, const char *name,
                            uint16_t device, bool on_device);
/* The same as heap_for(), for a caller that has what heap_last_used() returns. */
struct heap_state *heap_after(struct model *model, struct process_state *process, struct heap_state *last,
                              const char *name, uint16_t device, bool on_device);
/* Returns the heap in which the pool made its last block in this process, or NULL. */
struct heap_state *heap_last_used(const struct process_state *process, const char *name);
/* Returns the head of the list of the heap's sites that have this stack. */
struct site **heap_sites(struct heap_state *heap, uint32_t stack);
/* Makes a block a slab of `heap`. Unless it is proven, that is a guess from its site. */
void heap_claim(struct model *model, struct heap_state *heap, struct block *slab, bool is_proven);
/* The pools' part of account(), for a pool's block or one that has a nesting. `count` is 1, or -1 to take it
 * off. */
void heap_account(struct model *model, const struct block *block, uint64_t count);
/* Its part for memory that has one object bound to it, if this block is such. */
void heap_account_sole(const struct block *memory, uint64_t count);
/* Takes what an ending process still holds off its pools' figures. */
void heaps_end_process(struct process_state *process);
struct process_pools *process_pools_new(void);
void process_pools_free(struct process_pools *pools);
void pool_free(gpointer pool);

/* bindings.c */

/* Binds an object to a part of a block of memory. */
void apply_bind(struct model *model, struct thread_state *thread, const struct event *event);
/* Notes that the process has been refused memory to which objects could be bound. */
void bindings_note_refusal(struct process_state *process);
/* Ends the bindings of an object or of memory that is ending, and that has a nesting. */
void bindings_end(struct model *model, struct block *block, const struct event *event);
/* Passes the new name of a bound object on to what stands for it. */
void bindings_rename(struct model *model, const struct block *object, const char *name);
/* Frees the bindings that are left. */
void bindings_free(struct model *model);

/* aliases.c */

/* Gives a new binding all of its bytes, and takes them from whichever had them. */
void aliases_add(struct model *model, struct division *division, struct binding *binding);
/* Passes the bytes of an ending binding on to those that it had taken them from. */
void aliases_remove(struct model *model, struct division *division, struct binding *binding);

/* names.c */

/* Applies an event that names a block. */
void apply_name(struct model *model, struct process_state *process, const struct event *event);
/* Gives the block a name that lives as long as the job, or with NULL takes its name away. */
void block_set_name(const struct block *block, const char *name);
/* Notes the end of a block whose site has names. */
void names_note_end(const struct block *block);
/* Frees the names of a site. */
void site_names_free(struct site_names *names);

/* slabs.c */

/* Where a pool's block lies. */
struct placement {
    struct heap_state *heap;
    struct block *slab; /* NULL if none is known */
};

/* Finds the slab and the heap of a pool's new block, which needs only its handle and its size so far. */
struct placement slab_place(struct model *model, struct thread_state *thread, const struct block *block,
                            const struct event *event);
/* Puts that block into its slab, once it has its details. */
void slab_enter(struct model *model, struct block *block, struct placement placement);
/* Makes a driver's new block a slab of its process's sole pool. */
void slab_declare(struct model *model, struct block *block);
/* Does account() for the blocks in a slab whose free has been asked for, or refused. */
void slab_account_inside(struct model *model, const struct block *slab, bool held);
/* Takes a pool's block out of its slab, if it is in one. */
void slab_leave(struct model *model, const struct block *block);

/* addresses.c: an ordered index of a process's blocks at each depth, built when it is first asked. */

/* Frees one entry of a process's `addresses`, which may be NULL. */
void address_index_free(gpointer index);
/* Tells the indexes of a block that has begun or is ending. The process must have pools. */
void addresses_add(struct model *model, const struct block *block);
void addresses_remove(struct model *model, const struct block *block);
/* Returns the live block of this depth that holds `address`, or NULL. */
struct block *addresses_find(struct model *model, struct process_state *process, unsigned depth,
                             uint64_t address);
/* The same for a driver's block. It tries the answer that the heap's latest block got first. */
struct block *addresses_find_for(struct model *model, struct heap_state *heap, uint64_t address);
/* Returns the memory that a block stands for: itself, or what its views lead to. NULL for an import. */
struct block *memory_behind(const struct model *model, struct block *block);

#endif
