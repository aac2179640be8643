/* The rows of a fold: the kept events in their order, and then the notes on how things stood. */
#include "ledger/prefetch.h"
#include "ledger/state.h"

enum {
    /* Dropping an item can set others free, which the next sweep finds. */
    MOST_SWEEPS = 8,
    EFFORT_OF_A_ROW = 2,
};

struct rows {
    const struct ledger *ledger;
    struct event *end;
    uint32_t thread; /* that the notes are written for */
};

static struct event *add_note(struct rows *rows, enum note note, uint64_t figure)
{
    *rows->end = (struct event){.time = rows->ledger->time,
                                .size = figure,
                                .thread = rows->thread,
                                .result = note,
                                .operation = OPERATION_NOTE};
    return rows->end++;
}

static void begin_sweep(struct ledger *ledger)
{
    ledger->unswept = items_begin_sweep(ledger);
    ledger->has_swept_something = false;
    ledger->sweeps++;
}

void ledger_begin_listing(struct ledger *ledger)
{
    ledger->listing = LISTING_SWEEP;
    ledger->unswept = ledger->sweeps = 0;
    promotion_begin(ledger);
    for (struct history *history = ledger->histories; history; history = history->next)
        history->listed = 0;
}

static void sweep(struct ledger *ledger)
{
    if (ledger->unswept) {
        ledger->unswept--;
        ledger->has_swept_something |= items_sweep_one(ledger);
    } else if (!ledger->sweeps || (ledger->has_swept_something && ledger->sweeps < MOST_SWEEPS)) {
        begin_sweep(ledger);
    } else {
        ledger->listing = ledger->first_thread ? LISTING_ENTRIES : LISTED_ALL;
        ledger->next_entry = ledger->entries.later;
        ledger->next_site = ledger->first_site;
        ledger->next_thread = ledger->first_thread;
        ledger->next_share = NULL;
    }
}

/* Lists the earliest point of any device's history, if it lies before `time`. Returns whether it did. */
static bool list_level(const struct ledger *ledger, struct rows *rows, uint64_t time)
{
    struct history *earliest = NULL;

    for (struct history *history = ledger->histories; history; history = history->next) {
        while (history->listed < HISTORY_POINTS && !history->points[history->listed].bytes)
            history->listed++;
        if (history->listed < HISTORY_POINTS && history->points[history->listed].time < time) {
            earliest = history;
            time = history->points[history->listed].time;
        }
    }
    if (!earliest)
        return false;
    struct event *note = add_note(rows, NOTE_LEVEL, earliest->points[earliest->listed++].bytes);
    note->time = time;
    note->heap = earliest->device;
    return true;
}

static struct event *add_note_before(struct rows *rows, const struct entry *entry, enum note note,
                                     uint64_t figure)
{
    struct event *row = add_note(rows, note, figure);

    row->time = entry->event.time;
    row->thread = entry->event.thread;
    return row;
}

static void list_entry(struct rows *rows, const struct entry *entry)
{
    const struct block *block = entry_block(entry);

    if (block) {
        struct event *note = add_note_before(rows, entry, NOTE_BIRTH, block->birth.ordinal);
        note->other = (uint64_t)block->birth.process_step << 32 | block->birth.step;
        note->handle = (uint64_t)block->birth.companion << 32 | block->birth.count_before;
        note->duration = block->site->number;
        note->stack = entry->event.stack;
    } else if (entry->item && entry->item->type == ITEM_READING && entry == &entry->item->first) {
        const struct reading *reading = (const struct reading *)entry->item;
        struct event *note = add_note_before(rows, entry, NOTE_BEFORE_READING, reading->bytes);
        note->other = reading->launches;
        note->handle = reading->step;
        note->heap = entry->event.heap;
    } else if (entry->item && entry->item->type == ITEM_FAILURE && entry == &entry->item->first) {
        add_note_before(rows, entry, NOTE_ORDINAL, ((const struct failure *)entry->item)->ordinal);
    }
    if (entry->event.operation != OPERATION_NOTHING)
        *rows->end++ = entry->event;
}

static void list_entries(struct ledger *ledger, struct rows *rows)
{
    const struct entry *entry = ledger->next_entry;

    if (list_level(ledger, rows, entry == &ledger->entries ? UINT64_MAX : entry->event.time))
        return;
    if (entry == &ledger->entries) {
        ledger->listing = LISTING_SITES;
        return;
    }
    /* The entries lie scattered, and most begin a block. */
    prefetch_piece(entry->later, sizeof(struct block));
    list_entry(rows, entry);
    ledger->next_entry = entry->later;
}

/* A site's figures start from zeros. */
static void add_figure(struct rows *rows, enum note note, uint64_t figure)
{
    if (figure)
        add_note(rows, note, figure);
}

static void list_site(struct rows *rows, const struct site *site)
{
    struct event *opening = add_note(rows, NOTE_SITE, site->number);

    opening->stack = site->last_free_stack;
    if (site->last_thread)
        opening->thread = thread_find(rows->ledger, site->last_thread) ? site->last_thread
                                                                       : rows->ledger->kept_ended_thread;
    add_figure(rows, NOTE_SITE_BLOCKS, site->dropped_count);
    add_figure(rows, NOTE_SITE_BYTES, site->dropped_bytes);
    if (site->dropped_binds)
        add_note(rows, NOTE_SITE_BINDS, site->dropped_binds)->heap = site->heap_of_binds;
    for (unsigned class = 0; class < AGE_CLASSES; class ++)
        if (site->lifetimes[class])
            add_note(rows, NOTE_SITE_LIFETIMES, MIN(site->lifetimes[class], UINT32_MAX))->handle = class;
    add_figure(rows, NOTE_SITE_PEAK, site->buys_slabs ? 0 : site->peak_bytes);
    add_figure(rows, NOTE_SITE_LAST_ORDINAL, site->last_ordinal);
    add_figure(rows, NOTE_SITE_COMPARISONS, site->comparisons);
    add_figure(rows, NOTE_SITE_ENLARGEMENTS, site->enlargements);
    add_figure(rows, NOTE_SITE_HALVINGS, site->halvings);
    add_figure(rows, NOTE_SITE_LAUNCHES_BETWEEN, site->launches_between);
    add_figure(rows, NOTE_SITE_MOST_LAUNCHES_BETWEEN, site->most_launches_between);
    add_figure(rows, NOTE_SITE_LAST_SIZE, site->last_size);
    add_figure(rows, NOTE_SITE_LAST_LAUNCHES, site->last_launches);
    add_figure(rows, NOTE_SITE_LARGEST_SIZE, site->largest_size);
    add_figure(rows, NOTE_SITE_MOST_LIVE, site->most_live);
    add_figure(rows, NOTE_SITE_LAST_HEIGHT, site->last_height);
    add_figure(rows, NOTE_SITE_LATENESS, site->lateness);
}

static void list_clock(struct rows *rows, const struct clock *clock, unsigned id)
{
    struct event *note = add_note(rows, NOTE_CLOCK, (uint64_t)clock->companion << 32 | clock->step);

    note->handle = id;
    note->other = clock->late_count;
    note->duration = clock->is_due;
}

static void list_thread(struct rows *rows, const struct thread *thread)
{
    for (unsigned id = 0; id < CLOCK_COUNT; id++)
        list_clock(rows, &thread->clocks[id], id);
    add_note(rows, NOTE_THREAD_MARKED_STEPS, thread->marked_steps_seen);
    add_note(rows, NOTE_THREAD_LAUNCHES, thread->launches);
    add_note(rows, NOTE_THREAD_LAST_ORDINAL, thread->last_ordinal);
    add_note(rows, NOTE_THREAD_END_ORDINAL, thread->end_ordinal);
    add_note(rows, NOTE_THREAD_COSTLY, thread->has_costly_objects);
    add_note(rows, NOTE_THREAD_PEAK, thread->peak_bytes);
    add_note(rows, NOTE_THREAD_BLOCKS, thread->allocations);
    add_note(rows, NOTE_THREAD_LAST_CALL, rows->ledger->time - thread->last_call_time);
    for (unsigned age = 0; age < 2 && thread->outer_ranges[age]; age++) {
        struct event *note = add_note(rows, NOTE_THREAD_RANGE, 0);
        note->handle = age;
        note->other = thread->outer_ranges[age];
    }
}

static void list_share(struct rows *rows, const struct share *share)
{
    add_note(rows, NOTE_SHARE_BLOCKS, share->allocations)->heap = share->device;
    add_note(rows, NOTE_SHARE_DEVICE_BLOCKS, share->device_allocations)->heap = share->device;
    add_note(rows, NOTE_SHARE_STREAMS, share->streams_made)->heap = share->device;
    add_note(rows, NOTE_SHARE_PEAK, share->peak_demand)->heap = share->device;
}

static void list_threads(struct ledger *ledger, struct rows *rows)
{
    const struct thread *thread = ledger->next_thread;

    rows->thread = thread->id;
    if (ledger->next_share)
        list_share(rows, ledger->next_share);
    else
        list_thread(rows, thread);
    ledger->next_share = ledger->next_share ? ledger->next_share->next : thread->shares;
    if (!ledger->next_share && !(ledger->next_thread = thread->later))
        ledger->listing = LISTING_PROCESS;
}

static void list_process(const struct ledger *ledger, struct rows *rows)
{
    list_clock(rows, &ledger->clock, NOTED_PROCESS_CLOCK);
    add_note(rows, NOTE_ORDINAL, ledger->ordinal);
    add_note(rows, NOTE_MARKED_STEPS, ledger->marked);
    add_note(rows, NOTE_FIRST_MARK, ledger->first_mark);
    add_note(rows, NOTE_LAST_MARK, ledger->last_mark);
    add_note(rows, NOTE_LONGEST_MARKED, ledger->longest_marked);
    for (unsigned i = 0; i < ledger->plan_run_count; i++)
        add_note(rows, NOTE_PLAN_RUN, ledger->plan_runs[i]);
    add_note(rows, NOTE_NEW_PLAN, ledger->has_new_plan);
    add_note(rows, NOTE_FAILURES, ledger->dropped_failures);
    add_note(rows, NOTE_UNKNOWN_FREES, ledger->dropped_unknown_frees);
    add_note(rows, NOTE_SHORTAGES, ledger->dropped_shortages);
    add_note(rows, NOTE_END, 0);
}

bool ledger_list(struct ledger *ledger, struct event rows[LEDGER_MOST_ROWS], size_t *count, int64_t *effort)
{
    struct rows out = {ledger, rows, ledger->first_thread ? ledger->first_thread->id : 0};

    *count = 0;
    if (!ledger_catch_up(ledger, effort))
        return true;
    switch (ledger->listing) {
    case LISTING_SWEEP:
        sweep(ledger);
        break;
    case LISTING_ENTRIES:
        list_entries(ledger, &out);
        break;
    case LISTING_SITES:
        if (!ledger->next_site) {
            ledger->listing = LISTING_THREADS;
            break;
        }
        list_site(&out, ledger->next_site);
        ledger->next_site = ledger->next_site->next;
        break;
    case LISTING_THREADS:
        list_threads(ledger, &out);
        break;
    case LISTING_PROCESS:
        list_process(ledger, &out);
        ledger->listing = LISTED_ALL;
        break;
    case LISTED_ALL:
        return false;
    }
    *count = (size_t)(out.end - rows);
    *effort -= 1 + EFFORT_OF_A_ROW * (int64_t)*count + (int64_t)ledger->extra_effort;
    ledger->extra_effort = 0;
    return true;
}
