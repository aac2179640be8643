#include "model/folded.h"

#include "model/card_events.h"

/* No process has this much or this many, and sums of smaller figures cannot overflow. */
#define LARGEST_FIGURE (1ULL << 62)

/* What a number stands for in the notes. */
struct noted_site {
    struct site *site;
    uint64_t scope; /* of its first block, which for a driver's pool is that pool */
};

/* The most that the process held on a device in one stretch of its history. */
struct noted_level {
    uint64_t time, bytes;
    uint16_t device;
};

struct folded_state {
    GArray *levels;          /* struct noted_level, the oldest first */
    GHashTable *sites;       /* struct noted_site, by number */
    struct noted_site *site; /* that the present notes are about, or NULL if it is not selected */
    struct event birth;      /* its `operation` is 0 once it is used */
    uint64_t missing_bytes, missing_shortages;
    bool is_over;
};

static struct folded_state *folded_state_new(void)
{
    struct folded_state *folded = g_new0(struct folded_state, 1);

    folded->levels = g_array_new(false, false, sizeof(struct noted_level));
    folded->sites = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return folded;
}

void folded_state_free(struct folded_state *folded)
{
    g_array_unref(folded->levels);
    g_hash_table_unref(folded->sites);
    g_free(folded);
}

static struct noted_site *site_numbered(const struct folded_state *folded, uint64_t number)
{
    return g_hash_table_lookup(folded->sites, GSIZE_TO_POINTER(number));
}

static uint32_t companion_numbered(const struct folded_state *folded, uint64_t number)
{
    const struct noted_site *noted = site_numbered(folded, number);

    return noted ? noted->site->index + 1 : 0;
}

void folded_note_creation(struct block *block)
{
    struct process_state *process = block->site->process;
    struct folded_state *folded = process->folded;
    struct event *birth = &folded->birth;

    if (!birth->operation || birth->stack != block->site->stack)
        return;
    birth->operation = OPERATION_NOTHING;
    if (!site_numbered(folded, birth->duration))
        g_hash_table_insert(folded->sites, GSIZE_TO_POINTER(birth->duration),
                            g_memdup2(&(struct noted_site){block->site, 0}, sizeof(struct noted_site)));
    struct noted_site *noted = site_numbered(folded, birth->duration);
    noted->scope = noted->scope ?: block->view ? 0 : block_details(block)->scope;
    block->born.step = (uint32_t)birth->other;
    block->born.process_step = (uint32_t)(birth->other >> 32);
    block->born.count_before = (uint32_t)birth->handle;
    block->born.companion = companion_numbered(folded, birth->handle >> 32);
    block_details(block)->share->thread->steps.clocks[site_clock(block->site)].step = block->born.step;
    process->steps.clock.step = block->born.process_step;
}

/* Returns by how much the note's figure exceeds what the kept blocks of the process hold on its device. */
static uint64_t bytes_left_out(const struct model *model, const struct process_state *process,
                               const struct event *note)
{
    uint64_t bytes = MIN(note->size, LARGEST_FIGURE >> 12);
    uint16_t device = event_device(model->job, note);

    FOR_EACH (const struct site, site, process->sites)
        if (site->class == SITE_DRIVER_MEMORY && site->on_device && site->device == device)
            bytes -= MIN(bytes, site->live_bytes);
    return bytes;
}

uint64_t folded_missing_bytes(const struct process_state *process)
{
    return process->folded && !process->folded->is_over ? process->folded->missing_bytes : 0;
}

uint64_t folded_missing_shortages(const struct process_state *process)
{
    return process->folded ? process->folded->missing_shortages : 0;
}

/* The stretch that holds `time` has its point either just before that or just after. */
uint64_t folded_most_held_near(const struct process_state *process, uint16_t device, uint64_t time)
{
    uint64_t before = 0;

    if (!process->folded)
        return 0;
    FOR_EACH_VALUE (const struct noted_level, level, process->folded->levels) {
        if (level->device != device)
            continue;
        if (level->time > time)
            return MAX(before, level->bytes);
        before = level->bytes;
    }
    return before;
}

/* Whether all that was left out lies between --from and --to. If only some does, none of it is counted. */
static bool is_counted(const struct process_state *process)
{
    return !process->process->from && process->process->to >= process->process->folded.until;
}

static void count_in_driver_pool(const struct noted_site *noted, uint64_t count)
{
    GHashTable *pools = noted->site->process->driver_pools;
    struct driver_pool *pool = pools ? g_hash_table_lookup(pools, (gpointer)noted->scope) : NULL;

    if (pool && pool->row) {
        pool->row->figures.allocations += count;
        pool->place->figures.allocations += count;
    }
}

static void count_blocks(struct model *model, const struct noted_site *noted, uint64_t count)
{
    struct site *site = noted->site;

    site->allocations += count;
    site->frees += count;
    model->totals.seen += site_is_memory(site) ? count : 0;
    if (site->class == SITE_POOL_MEMORY) {
        site->heap->pool->figures.allocations += count;
        site->heap->place->figures.allocations += count;
    } else if (site->class == SITE_DRIVER_MEMORY) {
        model->totals.allocations += count;
        model->totals.frees += count;
        count_in_driver_pool(noted, count);
    }
}

static void count_binds(struct model *model, const struct site *memory, const struct event *note,
                        uint64_t count)
{
    struct process_state *process = memory->process;
    const char *pool = job_heap(model->job, note->heap)->pool;

    if (!pool || !count || !model_device(model, memory->device)->selected)
        return;
    process->pools = process->pools ?: process_pools_new();
    struct heap_state *heap =
        heap_for(model, process, pool, memory->device, memory->class == SITE_VIEWS || memory->on_device);
    heap->pool->figures.allocations += count;
    heap->place->figures.allocations += count;
}

/* The replay of the kept blocks has counted only those, so the figures start again. */
static void begin_site(struct folded_state *folded, const struct thread_state *thread,
                       const struct event *note)
{
    folded->site = site_numbered(folded, note->size);
    if (!folded->site)
        return;
    struct site_steps *steps = &folded->site->site->steps;
    g_free(steps->lifetimes);
    *steps = (struct site_steps){.last_free_stack = note->stack,
                                 .last_thread = steps->last_thread ? thread : NULL,
                                 .first_ordinal = steps->first_ordinal,
                                 .first_size = steps->first_size};
}

static void apply_to_site(struct model *model, const struct noted_site *noted, const struct event *note)
{
    struct site *site = noted->site;
    struct site_steps *steps = &site->steps;
    uint64_t figure = MIN(note->size, LARGEST_FIGURE), counted = is_counted(site->process) ? figure : 0;
    uint64_t *const plain_figures[NOTE_COUNT] = {[NOTE_SITE_LAST_ORDINAL] = &steps->last_ordinal,
                                                 [NOTE_SITE_COMPARISONS] = &steps->comparisons,
                                                 [NOTE_SITE_ENLARGEMENTS] = &steps->enlargements,
                                                 [NOTE_SITE_HALVINGS] = &steps->halvings,
                                                 [NOTE_SITE_LAUNCHES_BETWEEN] = &steps->launches_between,
                                                 [NOTE_SITE_MOST_LAUNCHES_BETWEEN] =
                                                     &steps->most_launches_between,
                                                 [NOTE_SITE_LAST_SIZE] = &steps->last_size,
                                                 [NOTE_SITE_LAST_LAUNCHES] = &steps->last_launches,
                                                 [NOTE_SITE_LARGEST_SIZE] = &steps->largest_size,
                                                 [NOTE_SITE_MOST_LIVE] = &steps->most_live,
                                                 [NOTE_SITE_LAST_HEIGHT] = &steps->last_height,
                                                 [NOTE_SITE_LATENESS] = &steps->lateness};

    if (plain_figures[note->result]) {
        *plain_figures[note->result] = figure;
    } else if (note->result == NOTE_SITE_BLOCKS) {
        count_blocks(model, noted, counted);
    } else if (note->result == NOTE_SITE_BYTES) {
        site->allocated_bytes += counted;
        model->totals.allocated_bytes += site->class == SITE_DRIVER_MEMORY ? counted : 0;
    } else if (note->result == NOTE_SITE_BINDS) {
        count_binds(model, site, note, counted);
    } else if (note->result == NOTE_SITE_PEAK) {
        site->level.peak_bytes = MAX(site->level.peak_bytes, counted);
    } else if (note->handle < AGE_CLASSES) {
        steps->lifetimes = steps->lifetimes ?: g_new0(uint32_t, AGE_CLASSES);
        steps->lifetimes[note->handle] = (uint32_t)figure;
    }
}

/* A creation that was left out may have shown the earlier of its late frees to be no clean-up. */
static void set_clock(const struct folded_state *folded, struct step_clock *clock, const struct event *note)
{
    uint32_t kept = (uint32_t)MIN(clock->late_count, note->other);

    clock->step = (uint32_t)note->size;
    clock->companion = companion_numbered(folded, note->size >> 32);
    clock->is_due = note->duration;
    if (kept)
        memmove(clock->late_frees, clock->late_frees + clock->late_count - kept,
                kept * sizeof *clock->late_frees);
    clock->late_count = kept;
}

static void apply_to_thread(struct model *model, struct thread_state *thread, const struct event *note)
{
    struct thread_steps *steps = &thread->steps;
    uint64_t until = thread->process->process->folded.until;
    uint64_t counted = is_counted(thread->process) && !model->selection.device ? note->size : 0;

    switch (note->result) {
    case NOTE_THREAD_MARKED_STEPS:
        steps->marked_steps_seen = note->size;
        break;
    case NOTE_THREAD_LAUNCHES:
        steps->launches = note->size;
        break;
    case NOTE_THREAD_LAST_ORDINAL:
        /* A memory's first object becomes a block when the second comes, which only the replay counts. */
        steps->last_ordinal =
            thread->process->process->from <= until ? MAX(steps->last_ordinal, note->size) : 0;
        break;
    case NOTE_THREAD_END_ORDINAL:
        steps->end_ordinal = note->size;
        break;
    case NOTE_THREAD_COSTLY:
        steps->has_costly_objects |= note->size && thread->process->process->from <= until;
        break;
    case NOTE_THREAD_PEAK:
        thread->peak_bytes = MAX(thread->peak_bytes, counted);
        break;
    case NOTE_THREAD_BLOCKS:
        thread->allocations = MAX(thread->allocations, counted);
        thread->allocations_at[0] = (uint32_t)thread->allocations;
        break;
    case NOTE_THREAD_LAST_CALL:
        thread->last_call_time = until - MIN(until, note->size);
        thread->end_time = MAX(thread->end_time, thread->last_call_time);
        break;
    default:
        *(note->handle ? &steps->last_outer_range : &steps->outer_range) =
            model->job->texts->pdata[note->other];
    }
}

static void apply_to_share(struct model *model, struct thread_state *thread, const struct event *note)
{
    uint16_t device = event_device(model->job, note);

    if (!is_counted(thread->process) || !model_device(model, device)->selected)
        return;
    struct share *share = model_share(thread, device);
    uint64_t figure = MIN(note->size, LARGEST_FIGURE >> 12);
    uint64_t *field = note->result == NOTE_SHARE_BLOCKS          ? &share->allocations
                      : note->result == NOTE_SHARE_DEVICE_BLOCKS ? &share->device_allocations
                      : note->result == NOTE_SHARE_STREAMS       ? &share->streams_made
                                                                 : &share->peak_demand;
    *field = MAX(*field, figure);
    share->level.peak_bytes = MAX(share->level.peak_bytes, share->peak_demand);
    thread->allocations_at[1] |= share->allocations > thread->allocations;
}

static void apply_to_process(struct model *model, struct process_state *process, const struct event *note)
{
    struct process_steps *steps = &process->steps;

    switch (note->result) {
    case NOTE_ORDINAL:
        process->ordinal = MAX(process->ordinal, MIN(note->size, LARGEST_FIGURE));
        break;
    case NOTE_MARKED_STEPS:
        steps->marked = note->size;
        break;
    case NOTE_FIRST_MARK:
        steps->first_mark = note->size;
        break;
    case NOTE_LAST_MARK:
        steps->last_mark = note->size;
        break;
    case NOTE_LONGEST_MARKED:
        steps->longest_marked = note->size;
        break;
    case NOTE_PLAN_RUN:
        if (steps->plan_run_count < KEPT_PLAN_RUNS)
            steps->plan_runs[steps->plan_run_count++] = note->size;
        break;
    case NOTE_NEW_PLAN:
        steps->has_new_plan = note->size;
        break;
    case NOTE_FAILURES:
        model->totals.failures += is_counted(process) && !model->selection.device ? note->size : 0;
        break;
    case NOTE_SHORTAGES:
        process->folded->missing_shortages = is_counted(process) && !model->selection.device ? note->size : 0;
        break;
    case NOTE_UNKNOWN_FREES:
        process->unknown_frees += note->size;
        break;
    default:
        process->folded->is_over = true;
    }
}

static void apply_level(struct model *model, const struct process_state *process, const struct event *note)
{
    uint16_t device = event_device(model->job, note);
    uint64_t missing = is_counted(process) ? bytes_left_out(model, process, note) : 0;
    struct noted_level level = {note->time, MIN(note->size, LARGEST_FIGURE >> 12), device};

    g_array_append_val(process->folded->levels, level);
    if (missing && model_device(model, device)->selected)
        NOTIFY(model, held_more, device, missing);
}

void folded_apply(struct model *model, struct process_state *process, const struct event *note)
{
    struct folded_state *folded = process->folded = process->folded ?: folded_state_new();
    struct thread_state *thread = model_thread(model, note->thread);
    struct block *block;

    switch (note->result) {
    case NOTE_THREAD_START:
        break;
    case NOTE_BIRTH:
        folded->birth = *note;
        process->ordinal = MAX(process->ordinal + 1, MIN(note->size, LARGEST_FIGURE)) - 1;
        break;
    case NOTE_DISPLACED:
        if ((block = event_block(model, process, note)))
            block_displace(model, block);
        break;
    case NOTE_LEVEL:
        apply_level(model, process, note);
        break;
    case NOTE_BEFORE_READING:
        folded->missing_bytes = bytes_left_out(model, process, note);
        thread->steps.launches = note->other;
        if (is_counted(process))
            thread->steps.clocks[MEMORY_CLOCK].step = (uint32_t)note->handle;
        break;
    case NOTE_SITE:
        begin_site(folded, thread, note);
        break;
    case NOTE_SITE_BLOCKS ... NOTE_SITE_LATENESS:
    case NOTE_SITE_LAST_HEIGHT:
        if (folded->site)
            apply_to_site(model, folded->site, note);
        break;
    case NOTE_CLOCK:
        if (process->process->from <= process->process->folded.until)
            set_clock(folded,
                      note->handle < CLOCK_COUNT ? &thread->steps.clocks[note->handle]
                                                 : &process->steps.clock,
                      note);
        break;
    case NOTE_THREAD_MARKED_STEPS ... NOTE_THREAD_RANGE:
        apply_to_thread(model, thread, note);
        break;
    case NOTE_SHARE_BLOCKS ... NOTE_SHARE_PEAK:
        apply_to_share(model, thread, note);
        break;
    default:
        apply_to_process(model, process, note);
    }
}
