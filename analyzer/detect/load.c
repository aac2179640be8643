#include "detect/load.h"

#include "known/libraries.h"

enum {
    /* Only this many are looked up in the debug information. */
    MOST_NAMED_SITES = 64,
    MOST_HOLDERS = 20,
    /* One line that calls a deep model reaches the allocator by a stack for each operation. */
    MOST_STACKS_OF_LINES = 2048,
    /* How many sites and threads may be visited for loads: at first, and for each event. */
    FIRST_ALLOWANCE = 50 * 1000 * 1000,
    ALLOWANCE_AN_EVENT = 64,
    /* Gaps have as much again. A block costs more than a site, since it is reached through a tree. */
    COST_OF_A_BLOCK = 16,
};

struct loads {
    struct model *model;
    GHashTable *latest; /* by device */
    uint64_t spent, spent_on_gaps;
};

static void clear_load(gpointer data)
{
    struct load *load = data;

    g_array_unref(load->sites);
    g_array_unref(load->threads);
    g_clear_pointer(&load->tenants, g_array_unref);
    g_clear_pointer(&load->idle.pins, g_array_unref);
}

struct load *load_acquire(struct load *load)
{
    return g_rc_box_acquire(load);
}

void load_release(struct load *load)
{
    g_rc_box_release_full(load, clear_load);
}

struct load *load_new(uint32_t device)
{
    struct load *load = g_rc_box_new(struct load);

    *load = (struct load){.device = device,
                          .sites = g_array_new(false, false, sizeof(struct site_load)),
                          .threads = g_array_new(false, false, sizeof(struct thread_bytes))};
    return load;
}

/* Only a site's sum is kept, so its live reservations are taken to be of its average size. */
static void note_reservations(struct load *load, const struct site *site)
{
    if (!site_has(site, TRAIT_ADDRESS_SPACE) || !site->live_count || site->process->ended)
        return;
    uint64_t bytes = site->allocated_bytes / site->allocations * site->live_count;
    if (bytes > load->reservations.bytes)
        load->reservations = (struct driver_objects){site, site->live_count, bytes};
}

static struct load *take(struct model *model, uint32_t device, bool at_peak)
{
    const struct device_state *state = model_device(model, device);
    struct load *load = load_new(device);

    load->bytes = at_peak ? state->peak_bytes : state->bytes;
    FOR_EACH (struct site, site, model->sites) {
        struct site_load entry = {site, site->level.bytes, site->level.count};
        if (at_peak)
            entry = (struct site_load){site, level_at_peak(&site->level, state),
                                       level_count_at_peak(&site->level, state)};
        if (site->device == device && site->on_device && entry.bytes)
            g_array_append_val(load->sites, entry);
        if (!at_peak)
            note_reservations(load, site);
    }
    load->card = at_peak ? card_at_peak(model, device) : card_now(model, device);
    if (!at_peak) {
        load->tenants = card_tenants(model, device);
        load->driver_pool = load->card.idle_in_driver ? driver_pool_idlest(model, device) : load->driver_pool;
    }
    FOR_EACH (struct thread_state, thread, model->threads) {
        for (const struct share *share = thread ? thread->shares : NULL; share; share = share->next) {
            struct thread_bytes entry = {thread->thread,
                                         at_peak ? level_at_peak(&share->level, state) : share->level.bytes,
                                         thread->ended && (!at_peak || thread->end_time < state->peak_time)};
            if (share->device == device && entry.bytes)
                g_array_append_val(load->threads, entry);
        }
    }
    g_array_sort(load->threads, most_bytes_first);
    return load;
}

/* A pool's idle memory is what the sites of its slabs hold. Returns the heap that has most, or NULL. */
static const struct heap_state *find_idle_pool(struct load *load)
{
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
    const struct heap_state *idlest = NULL;

    FOR_EACH_VALUE (const struct site_load, entry, load->sites) {
        struct process_pools *pools = entry->site->process->pools;
        if (!entry->site->tenant || !g_hash_table_add(visited, pools))
            continue;
        FOR_EACH (const struct heap_state, heap, pools->heaps) {
            if (heap->place->device == load->device && heap->place->on_device &&
                heap->idle > load->idle.bytes) {
                load->idle = (struct idle_pool){
                    .name = heap->pool->name, .bytes = heap->idle, .reserved = heap->reserved};
                idlest = heap;
            }
        }
    }
    return idlest;
}

struct load *load_now(struct model *model, uint32_t device)
{
    struct load *load = take(model, device, false);

    find_idle_pool(load);
    return load;
}

struct load *load_at_peak(struct model *model, uint32_t device)
{
    return take(model, device, true);
}

struct loads *loads_new(struct model *model)
{
    struct loads loads = {.model = model,
                          .latest = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)load_release)};

    return g_memdup2(&loads, sizeof loads);
}

struct load *loads_take(struct loads *loads, uint32_t device, uint64_t size)
{
    struct model *model = loads->model;
    struct load *load = g_hash_table_lookup(loads->latest, GUINT_TO_POINTER(device));
    uint64_t allowance = FIRST_ALLOWANCE + model->events * ALLOWANCE_AN_EVENT;

    if (load && loads->spent > allowance)
        return load_acquire(load);
    load = take(model, device, false);
    loads->spent += model->sites->len + model->threads->len;
    const struct heap_state *idlest = find_idle_pool(load);
    if (idlest && (idlest->idle >= size || idlest->is_of_bindings) && loads->spent_on_gaps <= allowance) {
        load->idle.largest_gap = heap_largest_gap(model, idlest);
        load->idle.pins = heap_pins(model, idlest);
        load->idle.is_of_bindings = idlest->is_of_bindings;
        load->idle.empty_bytes = idlest->is_of_bindings ? heap_empty_bytes(model, idlest) : 0;
        loads->spent_on_gaps +=
            COST_OF_A_BLOCK * (idlest->live_count + model->totals.allocations - model->totals.frees) +
            model->blocks.count;
    }
    g_hash_table_insert(loads->latest, GUINT_TO_POINTER(device), load);
    return load_acquire(load);
}

void loads_free(struct loads *loads)
{
    g_hash_table_unref(loads->latest);
    g_free(loads);
}

static int largest_first(gconstpointer left, gconstpointer right)
{
    const struct holder *a = left, *b = right;

    return DESCENDING(a->bytes, b->bytes) ?: -DESCENDING(a->stack, b->stack);
}

static void merge_equal_stacks(GArray *holders)
{
    g_autoptr(GHashTable) places = g_hash_table_new(hash_pair, NULL);
    guint kept = 0;

    FOR_EACH_VALUE (struct holder, holder, holders) {
        struct holder *first = g_hash_table_lookup(places, pair_key(holder->origin, holder->stack));
        if (first) {
            first->bytes += holder->bytes;
            first->count += holder->count;
            first->idle_in = first->idle_in ?: holder->idle_in;
        } else {
            first = &g_array_index(holders, struct holder, kept++);
            *first = *holder;
            g_hash_table_insert(places, pair_key(first->origin, first->stack), first);
        }
    }
    g_array_set_size(holders, kept);
    g_array_sort(holders, largest_first);
}

static GArray *largest_holders(const struct load *load, struct symbols *symbols, guint most)
{
    GArray *holders = g_array_new(false, false, sizeof(struct holder));

    FOR_EACH_VALUE (const struct site_load, entry, load->sites) {
        const struct site *site = entry->site;
        struct holder holder = {.stack = site->stack,
                                .call = site->call,
                                .origin = site_origin(site),
                                .bytes = entry->bytes,
                                .count = entry->count,
                                .pool = site_pool(site),
                                .idle_in = site_idle_in(site)};
        g_array_append_val(holders, holder);
    }
    merge_equal_stacks(holders);
    g_array_set_size(holders, MIN(holders->len, most));
    FOR_EACH_VALUE (struct holder, holder, holders)
        holder->stack = symbols_canonical(symbols, holder->stack);
    merge_equal_stacks(holders);
    return holders;
}

GArray *load_holders(const struct load *load, struct symbols *symbols)
{
    return largest_holders(load, symbols, MOST_NAMED_SITES);
}

/* Lets the largest stack of each line stand for all that a report would tell in one row. */
static void merge_by_line(GArray *holders, struct symbols *symbols)
{
    g_autoptr(GHashTable) stacks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    FOR_EACH_VALUE (struct holder, holder, holders) {
        g_autofree char *place = symbols_describe_with_caller(symbols, holder->stack);
        char *row = g_strdup_printf(
            "%s %p %u", place, (const void *)set_up_in(symbols_of(symbols, holder->stack)), holder->origin);
        holder->stack = GPOINTER_TO_UINT(g_hash_table_lookup(stacks, row)) ?: holder->stack;
        g_hash_table_insert(stacks, row, GUINT_TO_POINTER(holder->stack));
    }
    merge_equal_stacks(holders);
}

static int largest_process_first(gconstpointer left, gconstpointer right)
{
    const struct process_bytes *a = left, *b = right;

    return DESCENDING(a->bytes, b->bytes) ?: -DESCENDING(a->process->id, b->process->id);
}

GArray *sum_by_process(const GArray *threads)
{
    GArray *sums = g_array_new(false, false, sizeof(struct process_bytes));
    g_autoptr(GHashTable) positions = g_hash_table_new(NULL, NULL); /* counted from 1 */

    FOR_EACH_VALUE (const struct thread_bytes, share, threads) {
        if (!share->bytes)
            continue;
        guint position = GPOINTER_TO_UINT(g_hash_table_lookup(positions, share->thread->process));
        if (!position) {
            position = g_array_append_vals(sums, &(struct process_bytes){share->thread->process, 0}, 1)->len;
            g_hash_table_insert(positions, share->thread->process, GUINT_TO_POINTER(position));
        }
        g_array_index(sums, struct process_bytes, position - 1).bytes += share->bytes;
    }
    g_array_sort(sums, largest_process_first);
    return sums;
}

void finding_add_holders(struct finding *finding, const struct load *load, struct symbols *symbols)
{
    g_autoptr(GArray) holders = largest_holders(load, symbols, MOST_STACKS_OF_LINES);

    if (holders->len > MOST_HOLDERS)
        merge_by_line(holders, symbols);
    /* finding_relate() would merge two pools that one line takes blocks from. */
    for (guint i = 0; i < MIN(holders->len, MOST_HOLDERS); i++) {
        const struct holder *holder = &g_array_index(holders, struct holder, i);
        struct related related = {.role = "holder",
                                  .bytes = holder->bytes,
                                  .stack = holder->stack,
                                  .idle_in = holder->idle_in,
                                  .pool = holder->pool};
        g_array_append_val(finding->related, related);
    }
    g_array_append_vals(finding->threads, load->threads->data, load->threads->len);
    finding->shows_shares = true;
}
