/* What each pool uses and reserves. */
#include "model/internal.h"

void pool_free(gpointer pool)
{
    g_ptr_array_unref(((struct pool *)pool)->devices);
    g_free(pool);
}

void process_pools_free(struct process_pools *pools)
{
    g_ptr_array_unref(pools->heaps);
    g_hash_table_unref(pools->latest);
    g_ptr_array_unref(pools->addresses);
    g_free(pools);
}

/* The job keeps equal names once, so the pointer is the key. */
static struct pool *pool_named(struct model *model, const char *name)
{
    struct pool *pool = g_hash_table_lookup(model->pools_by_name, name);

    if (!pool) {
        pool = g_new(struct pool, 1);
        *pool = (struct pool){
            .name = name, .number = model->pools->len + 1, .devices = g_ptr_array_new_with_free_func(g_free)};
        g_hash_table_insert(model->pools_by_name, (gpointer)name, pool);
        g_ptr_array_add(model->pools, pool);
    }
    return pool;
}

static struct pool_device *pool_place(struct pool *pool, uint16_t device, bool on_device)
{
    FOR_EACH (struct pool_device, place, pool->devices)
        if (place->device == device && place->on_device == on_device)
            return place;
    struct pool_device *place = g_new(struct pool_device, 1);
    *place = (struct pool_device){.device = device, .on_device = on_device};
    g_ptr_array_add(pool->devices, place);
    return place;
}

struct heap_state *heap_last_used(const struct process_state *process, const char *name)
{
    struct heap_state *newest = process->pools->newest;

    return newest && newest->pool->name == name ? newest : g_hash_table_lookup(process->pools->latest, name);
}

static struct heap_state *find_namesake(struct heap_state *first, uint16_t device, bool on_device)
{
    struct heap_state *heap = first;

    while (heap->place->device != device || heap->place->on_device != on_device) {
        heap = heap->namesake;
        if (heap == first)
            return NULL;
    }
    return heap;
}

struct heap_state *heap_for(struct model *model, struct process_state *process, const char *name,
                            uint16_t device, bool on_device)
{
    return heap_after(model, process, heap_last_used(process, name), name, device, on_device);
}

struct heap_state *heap_after(struct model *model, struct process_state *process, struct heap_state *last,
                              const char *name, uint16_t device, bool on_device)
{
    struct heap_state *heap = last ? find_namesake(last, device, on_device) : NULL;

    if (!heap) {
        struct pool *pool = pool_named(model, name);
        heap = g_new(struct heap_state, 1);
        *heap = (struct heap_state){.pool = pool,
                                    .place = pool_place(pool, device, on_device),
                                    .process = process,
                                    .namesake = last ? last->namesake : heap,
                                    .sites = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                    .depth = 1};
        if (last)
            last->namesake = heap;
        g_ptr_array_add(process->pools->heaps, heap);
    }
    if (heap != last)
        g_hash_table_insert(process->pools->latest, (gpointer)name, heap);
    process->pools->newest = heap;
    return heap;
}

struct site **heap_sites(struct heap_state *heap, uint32_t stack)
{
    if (heap->latest_sites && heap->latest_stack == stack)
        return heap->latest_sites;
    struct site **first = g_hash_table_lookup(heap->sites, GUINT_TO_POINTER(stack));

    if (!first) {
        first = g_new0(struct site *, 1);
        g_hash_table_insert(heap->sites, GUINT_TO_POINTER(stack), first);
    }
    heap->latest_stack = stack;
    heap->latest_sites = first;
    return first;
}

static void free_heap(gpointer heap)
{
    g_hash_table_unref(((struct heap_state *)heap)->sites);
    g_free(heap);
}

struct process_pools *process_pools_new(void)
{
    struct process_pools pools = {.heaps = g_ptr_array_new_with_free_func(free_heap),
                                  .latest = g_hash_table_new(NULL, NULL),
                                  .addresses = g_ptr_array_new_with_free_func(address_index_free)};

    return g_memdup2(&pools, sizeof pools);
}

/* Each is a change, and taking off is adding the two's complement. */
struct heap_change {
    uint64_t used, reserved, proven;
};

static inline void change_figures(struct pool_figures *figures, struct heap_change change)
{
    figures->used += change.used;
    figures->reserved += change.reserved;
    figures->proven += change.proven;
    figures->peak_used = MAX(figures->peak_used, figures->used);
    /* A slab comes off before the blocks that another pool had borrowed from it, so these can dip below 0. */
    figures->peak_reserved = MAX((int64_t)figures->peak_reserved, (int64_t)figures->reserved);
    figures->peak_proven = MAX((int64_t)figures->peak_proven, (int64_t)figures->proven);
}

static inline void change_heap(struct model *model, struct heap_state *heap, struct heap_change change)
{
    heap->used += change.used;
    heap->reserved += change.reserved;
    heap->proven += change.proven;
    change_figures(&heap->pool->figures, change);
    change_figures(&heap->place->figures, change);
    uint64_t idle = MAX((int64_t)(heap->reserved - heap->used), 0);
    if (idle != heap->idle && heap->idle_site) {
        account_level(model, heap->idle_site, heap->idle_share, idle - heap->idle, 0);
        heap->idle = idle;
    }
}

static struct heap_change slab_change(const struct nesting *nesting, uint64_t bytes)
{
    return (struct heap_change){.reserved = bytes, .proven = nesting->is_proven ? bytes : 0};
}

/* The block stays its site's, so only the pool's figures change. */
void heap_account_sole(const struct block *memory, uint64_t count)
{
    const struct division *division = block_division(memory);

    if (!division || !division->sole)
        return;
    struct heap_state *heap = division->heap;
    struct heap_change change = {division->sole->size * count, memory->size * count, memory->size * count};
    heap->sole_used += change.used;
    heap->sole_reserved += change.reserved;
    change_figures(&heap->pool->figures, change);
    change_figures(&heap->place->figures, change);
}

void heap_account(struct model *model, const struct block *block, uint64_t count)
{
    const struct nesting *nesting = block_details(block)->nesting;
    struct heap_state *heap = block->site->heap;
    uint64_t bytes = block_bytes(block) * count;

    if (!heap)
        heap_account_sole(block, count);
    if (nesting && nesting->tenant)
        change_heap(model, nesting->tenant, slab_change(nesting, bytes));
    if (!heap)
        return;
    heap->live_count += count;
    /* Where two pools share a slab, the second reserves just what it uses, and takes that from the first. */
    uint64_t borrowed = nesting && nesting->lender ? bytes : 0;
    if (borrowed)
        change_heap(model, nesting->lender, (struct heap_change){.reserved = -borrowed, .proven = -borrowed});
    change_heap(model, heap, (struct heap_change){bytes, borrowed, borrowed});
}

static void take_off_demand(const struct block *slab)
{
    struct share *share = block_details(slab)->share;

    if (!slab->site->on_device)
        return;
    share->demand -= slab->size;
    if (share->peak_demand_ordinal >= slab->born.ordinal)
        share->peak_demand -= MIN(share->peak_demand, slab->size);
}

static void set_tenant(struct model *model, struct heap_state *heap, struct block *slab, bool is_proven)
{
    uint64_t bytes = slab->accounted ? slab->size : 0;

    if (block_tenant(slab)) {
        change_heap(model, block_tenant(slab), slab_change(block_details(slab)->nesting, -bytes));
    } else if (bytes) {
        account_level(model, slab->site, block_details(slab)->share, -bytes, 0);
        take_off_demand(slab);
        NOTIFY(model, became_slab, slab);
    }
    block_set_tenant(&model->blocks, slab, heap, is_proven);
    if (!heap->idle_site) {
        heap->idle_site = slab->site;
        heap->idle_share = block_details(slab)->share;
        heap->parent = slab->site->heap;
        heap->depth = block_depth(slab) + 1;
    }
    change_heap(model, heap, slab_change(block_details(slab)->nesting, bytes));
}

/* Takes the block with this index for a slab if it is a live one of `site`, and returns whether it did. */
static bool guess_slab(struct model *model, struct heap_state *heap, const struct site *site, uint32_t index)
{
    struct block *block = model_block(model, index);

    if (block->site != site || !block->accounted)
        return false;
    set_tenant(model, heap, block, false);
    return true;
}

/* A pool often buys its slabs before it needs them. Those bought together mostly lie together in the table,
 * so the search goes outwards from `slab`. */
static void guess_other_slabs(struct model *model, struct heap_state *heap, const struct block *slab)
{
    uint64_t others = slab->site->live_count - slab->accounted;
    uint32_t middle = block_index(&model->blocks, slab), count = model->blocks.count;

    for (uint32_t distance = 1; others && distance < count; distance++) {
        if (distance < middle)
            others -= guess_slab(model, heap, slab->site, middle - distance);
        if (distance < count - middle)
            others -= guess_slab(model, heap, slab->site, middle + distance);
    }
}

/* Once a site has bought slabs for two pools, nothing says whose its unused ones are. */
static void take_back_guesses(struct model *model, const struct site *site)
{
    uint64_t left = site->live_count;

    for (struct block *block = model_block(model, model->blocks.count - 1); left && block > model->blocks.all;
         block--) {
        if (block->site != site || !block->accounted)
            continue;
        left--;
        struct heap_state *guessed = block_tenant(block);
        if (!guessed || block_details(block)->nesting->is_proven)
            continue;
        block_set_tenant(&model->blocks, block, NULL, false);
        change_heap(model, guessed, (struct heap_change){.reserved = -block->size});
        account_level(model, block->site, block_details(block)->share, block->size, 0);
        block_details(block)->share->demand += site->on_device ? block->size : 0;
    }
}

G_GNUC_NO_INLINE void heap_claim(struct model *model, struct heap_state *heap, struct block *slab,
                                 bool is_proven)
{
    struct heap_state *guessed = block_tenant(slab);
    struct site *site = slab->site;

    if (guessed && block_details(slab)->nesting->is_proven)
        return;
    if (guessed && guessed != heap)
        guessed->pool->figures.guessed_wrong = guessed->place->figures.guessed_wrong = true;
    set_tenant(model, heap, slab, is_proven);
    if (!site->tenant) {
        site->tenant = heap;
        guess_other_slabs(model, heap, slab);
    } else if (site->tenant != heap && !site->has_several_tenants) {
        site->has_several_tenants = true;
        take_back_guesses(model, site);
    }
}

const char *site_idle_in(const struct site *site)
{
    enum {
        MOST_NAMES = 3
    };
    unsigned count = 0;

    if (!site->has_several_tenants)
        return site->tenant ? site->tenant->pool->name : NULL;
    g_autoptr(GString) names = g_string_new("");
    FOR_EACH (struct heap_state, heap, site->process->pools->heaps) {
        if (heap->idle_site != site)
            continue;
        g_string_append(names, count ? ", " : "");
        g_string_append(names, count < MOST_NAMES ? heap->pool->name : "...");
        if (count++ == MOST_NAMES)
            break;
    }
    return count ? g_intern_string(names->str) : site->tenant->pool->name;
}

void heaps_end_process(struct process_state *process)
{
    FOR_EACH (struct heap_state, heap, process->pools->heaps) {
        struct pool_figures *both[] = {&heap->pool->figures, &heap->place->figures};
        uint64_t used = heap->used + heap->sole_used, reserved = heap->reserved + heap->sole_reserved;
        for (size_t i = 0; i < G_N_ELEMENTS(both); i++) {
            change_figures(both[i],
                           (struct heap_change){-used, -reserved, -heap->proven - heap->sole_reserved});
            both[i]->left_used += used;
            both[i]->left_reserved += MAX((int64_t)reserved, 0);
        }
    }
    g_ptr_array_set_size(process->pools->addresses, 0);
}

bool heap_is_preallocated(const struct heap_state *heap, uint64_t capacity)
{
    uint64_t slab = heap->idle_site ? heap->idle_site->steps.largest_size : 0;

    return !heap->parent && slab > capacity / 2 && slab == heap->place->figures.peak_reserved;
}
