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

struct survivor {
    struct survivor *original; /* in its path */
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

/* One way in which a process reached one allocating call: the sites whose stacks read the same. */
struct path {
    const struct process_state *process;
    const struct site *site; /* the first, which stands for all in what they share */
    uint32_t stack;          /* canonical */
    const GArray *frames;
    const struct library *library; /* NULL if none is known, or its cache is switched off */
    bool is_retained;              /* `stack` is that of a retain, which keeps a pool's buffer from it */
    bool makes_tensors;            /* of PyTorch's */
    GPtrArray *sites;
    GArray *survivors; /* oldest first */
    uint64_t allocations, frees;
    uint64_t bytes;            /* of the survivors */
    uint64_t freed_by_program; /* of the survivors */
    uint64_t reused;           /* of the retained ones, those that the pool had handed out before */
};

/* Returns the struct paths. Some have no survivors: they show that other callers of a line free their blocks.
 * For a process that has not ended, the model's present moment is the end of the work. */
GPtrArray *paths_collect(struct model *model, struct symbols *symbols);

/* Whether what it leaves is a framework's own scalars or objects, whose growth is no fault of the program. */
bool path_fills_frameworks_cache(const struct path *path);

typedef GPtrArray survivor_list;

/* Returns the survivor at `index` of a list. */
static inline struct survivor survivor_in(const survivor_list *list, guint index)
{
    return *(const struct survivor *)list->pdata[index];
}

/* Returns the path's own survivor at `index`. The oldest is 0. */
static inline struct survivor path_survivor(const struct path *path, guint index)
{
    return g_array_index(path->survivors, struct survivor, index);
}

/* Declares `item` and points it at each survivor of a list. It is good for one round of the loop. */
#define FOR_EACH_SURVIVOR_IN(item, list) FOR_EACH (const struct survivor, item, list)
#define FOR_EACH_SURVIVOR(item, path) FOR_EACH_VALUE (const struct survivor, item, (path)->survivors)

/* Returns an empty list for the survivors of `path`, and of any path that was collected with it. */
survivor_list *survivors_new(const struct path *path);
void survivors_free(survivor_list *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(survivor_list, survivors_free)
/* Adds a survivor at the end of a list. */
void survivors_add(survivor_list *list, const struct survivor *survivor);

/* Puts a survivor in the place of the one at `index`. */
static inline void survivors_set(survivor_list *list, guint index, const struct survivor *survivor)
{
    list->pdata[index] = survivor->original;
}

/* Sorts a list, oldest first. */
void survivors_sort_by_birth(survivor_list *list);
/* Sorts a list by the survivors' threads, and leaves each thread's in their order. */
void survivors_sort_by_thread(survivor_list *list);

/* Sorts pointers to struct survivor, oldest first. */
int survivors_by_birth(gconstpointer left, gconstpointer right);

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
