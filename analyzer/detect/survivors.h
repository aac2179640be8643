/* The blocks that each process held at the end of its work, sorted by the stack to blame for them. */
#ifndef ANALYZER_SURVIVORS_H
#define ANALYZER_SURVIVORS_H

#include "known/libraries.h"
#include "model/model.h"
#include "symbols/symbols.h"

/* What became of a block after its thread's last allocation. */
enum fate {
    NEVER_FREED,
    FREED_WITH_CONTEXT,
    FREED_BY_SHUTDOWN, /* or with its slab */
    FREED_BY_PROGRAM,
};

/* There may be millions, so a list of survivors holds only their ids, and this is made from one when needed.
 */
struct survivor {
    uint32_t id;
    const struct site *site;
    const struct thread_state *thread;
    uint64_t size;
    struct birth born;
    uint32_t block;      /* its index, or 0 once it is freed */
    uint32_t free_stack; /* once it is freed */
    uint32_t range;      /* as a block's */
    uint8_t fate;
    bool outlived_thread;
};

/* A survivor's id is its block's index, or this plus its place among the freed ones. */
#define FIRST_FREED_SURVIVOR 0x80000000U

struct freed_survivor {
    const struct late_free *late;
    uint8_t fate;
    bool outlived_thread;
};

typedef struct {
    const struct model *model;
    GArray *freed; /* struct freed_survivor, of all the paths */
    uint32_t *ids;
    guint len, room;
    /* These spare passes over the blocks. */
    const struct thread_state *only_thread; /* NULL if they are of several */
    uint64_t last_ordinal;
    bool is_out_of_order; /* they may not be oldest first */
} survivor_list;

/* One way in which a process reached one allocating call: the sites whose stacks read the same. */
struct path {
    const struct process_state *process;
    const struct site *site; /* the first, which stands for all in what they share */
    uint32_t stack;          /* canonical */
    const GArray *frames;
    const struct library *library; /* NULL if none is known, or its cache is switched off */
    bool is_retained;              /* `stack` is that of a retain, which keeps a pool's buffer from it */
    bool makes_tensors;            /* of PyTorch's */
    bool holds_numbers;            /* as numbers.h explains; it may share its sites with another path */
    GPtrArray *sites;
    survivor_list *survivors; /* oldest first */
    uint64_t allocations, frees;
    uint64_t bytes;            /* of the survivors */
    uint64_t freed_by_program; /* of the survivors */
    uint64_t freed_by_shutdown;
    uint64_t reused; /* of the retained ones, those that the pool had handed out before */
};

/* Returns the struct paths. Some have no survivors: they show that other callers of a line free their blocks.
 * For a process that has not ended, the model's present moment is the end of the work. They are good until
 * the next event. */
GPtrArray *paths_collect(struct model *model, struct symbols *symbols);

/* Whether what it leaves is a framework's own scalars or objects, whose growth is no fault of the program. */
bool path_fills_frameworks_cache(const struct path *path);

/* Returns the list's survivor with this id. */
static inline __attribute__((always_inline)) struct survivor survivor_with_id(const survivor_list *list,
                                                                              uint32_t id)
{
    if (id < FIRST_FREED_SURVIVOR) {
        const struct block *block = model_block(list->model, id);
        const struct thread_state *thread = list->only_thread ?: block_details(block)->share->thread;
        return (struct survivor){.id = id,
                                 .site = block->site,
                                 .thread = thread,
                                 .size = block->view ? 0 : block->size,
                                 .born = block->born,
                                 .range = block_details(block)->range,
                                 .block = id,
                                 .fate = block->state == BLOCK_RECLAIMED ? FREED_WITH_CONTEXT : NEVER_FREED,
                                 .outlived_thread = thread->ended};
    }
    const struct freed_survivor *freed =
        &g_array_index(list->freed, struct freed_survivor, id - FIRST_FREED_SURVIVOR);
    const struct late_free *late = freed->late;
    return (struct survivor){.id = id,
                             .site = late->site,
                             .thread = late->thread,
                             .size = site_is_memory(late->site) ? late->size : 0,
                             .born = late->born,
                             .range = late->range,
                             .free_stack = late->free_stack,
                             .fate = freed->fate,
                             .outlived_thread = freed->outlived_thread};
}

/* Returns the survivor at `index` of a list. */
static inline __attribute__((always_inline)) struct survivor survivor_in(const survivor_list *list,
                                                                         guint index)
{
    enum {
        AHEAD = 32
    };

    /* Lists are mostly read in order, but their blocks lie scattered among those of other sites. */
    if (index + AHEAD < list->len && list->ids[index + AHEAD] < FIRST_FREED_SURVIVOR)
        __builtin_prefetch(model_block(list->model, list->ids[index + AHEAD]));
    return survivor_with_id(list, list->ids[index]);
}

/* Whether the survivor was freed by a call of its own, and did not go with its slab or its context. The ids
 * of such survivors are in the order of those calls, if one thread made the blocks. */
static inline bool survivor_was_given_back(const struct path *path, const struct survivor *survivor)
{
    return survivor->id >= FIRST_FREED_SURVIVOR &&
           !g_array_index(path->survivors->freed, struct freed_survivor, survivor->id - FIRST_FREED_SURVIVOR)
                .late->went_with_slab;
}

/* Returns the path's own survivor at `index`. The oldest is 0. */
static inline struct survivor path_survivor(const struct path *path, guint index)
{
    return survivor_in(path->survivors, index);
}

/* Returns the survivor of middle age, which stands for the others. The path must have one. */
static inline struct survivor typical_survivor(const struct path *path)
{
    return path_survivor(path, path->survivors->len / 2);
}

/* Declares `item` and points it at each survivor of a list. It is good for one round of the loop. */
#define FOR_EACH_SURVIVOR_IN(item, list)                                                                     \
    for (guint item##_at = 0, item##_go = 1; item##_go && item##_at < (list)->len; item##_at++)              \
        for (const struct survivor item##_value = (item##_go = 0, survivor_in(list, item##_at)),             \
                                   *item = &item##_value;                                                    \
             !item##_go; item##_go = 1)
#define FOR_EACH_SURVIVOR(item, path) FOR_EACH_SURVIVOR_IN (item, (path)->survivors)

/* Returns an empty list for the survivors of `path`, and of any path that was collected with it. */
survivor_list *survivors_new(const struct path *path);
void survivors_free(survivor_list *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(survivor_list, survivors_free)
/* Adds a survivor at the end of a list. */
void survivors_add(survivor_list *list, const struct survivor *survivor);

/* Moves a later survivor of the list to `index`, for leaving some out without changing their order. */
static inline void survivors_set(survivor_list *list, guint index, const struct survivor *survivor)
{
    list->ids[index] = survivor->id;
}

/* Sorts a list, oldest first. */
void survivors_sort_by_birth(survivor_list *list);
/* Sorts a list by the survivors' threads, and each thread's oldest first. */
void survivors_sort_by_thread(survivor_list *list);

/* The survivors of some paths, among their process's creations. */
struct span {
    uint64_t first, last; /* ordinals */
    uint64_t count, bytes;
};

/* Returns the span of the survivors of `paths`, which are one process's. */
struct span span_of(const GPtrArray *paths);

/* Whether the process marked a step during the span. */
static inline bool span_has_marks(const struct process_state *process, struct span span)
{
    return process->steps.marked && process->steps.first_mark < span.last &&
           process->steps.last_mark >= span.first;
}

/* Returns how many of its survivors neither the program nor its shutdown freed. */
static inline uint64_t path_count_lost(const struct path *path)
{
    return path->survivors->len - path->freed_by_program - path->freed_by_shutdown;
}

/* Whether its blocks are the workspaces that PyTorch keeps for cuBLAS. */
bool path_makes_workspace(const struct path *path);

/* Whether its blocks are a pool's slabs. */
static inline bool path_buys_slabs(const struct path *path)
{
    if (path->is_retained || !site_is_memory(path->site))
        return false;
    return path->site->tenant ||
           (!path->site->heap && path->library && path->library->keeping == KEEPS_A_CACHE);
}

/* Whether its blocks are the slabs of a framework's pool, or of bound objects, whose own blocks are seen. */
static inline bool path_buys_seen_slabs(const struct path *path)
{
    return path->site->tenant &&
           (path->process->process->sole_pool || site_has(path->site, TRAIT_DIVISIBLE) ||
            (path->library && path->library->keeping == KEEPS_A_CACHE));
}

#endif
