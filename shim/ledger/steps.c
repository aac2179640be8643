#include "ledger/steps.h"

#include "gputrace/ranges.h"
#include "ledger/state.h"

enum {
    MOST_STEPS_AT_ONCE = 1 << 24,
    AGED_AT_ONCE = 1024,
};

static inline void count_age(struct ledger *ledger, struct backlog *backlog)
{
    struct block *block = (struct block *)backlog->frees;
    uint32_t age = backlog->step - (backlog->is_of_process ? block->process_step : block->step);
    uint32_t *count = &block->site->lifetimes[age ? 32 - __builtin_clz(age) : 0];

    *count += backlog->counts && *count < UINT32_MAX;
    backlog->frees = block->item.next;
    item_let_go(ledger, &block->item);
}

void steps_continue_backlog(struct ledger *ledger)
{
    struct backlog *backlog = &ledger->backlogs[ledger->backlog_count - 1];

    if (backlog->frees)
        count_age(ledger, backlog);
    else
        ledger->backlog_count--;
}

static inline void let_late_frees_go(struct ledger *ledger, struct clock *clock, bool counts)
{
    struct backlog backlog = {clock->late_frees, clock->step, clock == &ledger->clock, counts};

    if (clock->late_count > AGED_AT_ONCE && ledger->backlog_count < MOST_BACKLOGS)
        ledger->backlogs[ledger->backlog_count++] = backlog;
    else
        while (backlog.frees)
            count_age(ledger, &backlog);
    clock->late_frees = NULL;
}

/* Their count stays, so that the analyzer leaves alone those that are kept for another reason. */
void steps_forget_late_frees(struct ledger *ledger, struct clock *clock)
{
    let_late_frees_go(ledger, clock, false);
}

static inline void advance(struct ledger *ledger, struct clock *clock)
{
    if (clock->late_count)
        let_late_frees_go(ledger, clock, true);
    clock->late_count = 0;
    clock->step += clock->is_due;
    clock->is_due = false;
}

static void begin_step(struct ledger *ledger, struct thread *thread)
{
    for (unsigned id = 0; id < CLOCK_COUNT; id++)
        thread->clocks[id].is_due = true;
    ledger->clock.is_due = true;
}

static void follow_marks(struct ledger *ledger, struct thread *thread)
{
    thread->marked_steps_seen = ledger->marked;
    for (unsigned id = 0; id < CLOCK_COUNT; id++)
        thread->clocks[id].is_due |= thread->clocks[id].companion != 0;
    ledger->clock.is_due = true;
}

static inline void compare_with_last(struct site *site, const struct thread *thread, uint64_t size)
{
    if (site->last_thread == thread->id) {
        uint64_t launches = thread->launches - site->last_launches;
        site->comparisons++;
        site->enlargements += size > site->last_size;
        site->halvings += size < site->last_size / 2;
        site->launches_between += launches != 0;
        site->most_launches_between = MAX(site->most_launches_between, launches);
    }
    site->last_thread = thread->id;
    site->last_size = size;
    site->last_launches = thread->launches;
    site->largest_size = MAX(site->largest_size, size);
}

static struct clock *clock_of(struct thread *thread, const struct site *site)
{
    return &thread->clocks[site_is_memory(site) ? MEMORY_CLOCK : OBJECT_CLOCK];
}

/* Moves the clocks for a new block of the site, which is the ledger's latest. */
static inline __attribute__((always_inline)) void note_birth(struct ledger *ledger, struct thread *thread,
                                                             struct site *site, uint64_t size)
{
    struct clock *clock = clock_of(thread, site);

    if (thread->marked_steps_seen != ledger->marked)
        follow_marks(ledger, thread);
    advance(ledger, &thread->clocks[OBJECT_CLOCK]);
    if (site_is_memory(site)) {
        ledger->clock.is_due |= clock->is_due;
        advance(ledger, clock);
        compare_with_last(site, thread, size);
    } else {
        thread->has_costly_objects |= (site->traits & TRAIT_COSTLY) != 0;
        ledger->has_new_plan |= (site->traits & TRAIT_PLAN) != 0;
    }
    advance(ledger, &ledger->clock);
    if (site->live_count >= site->most_live) {
        site->most_live = site->live_count + 1;
        site->lateness += site->comparisons;
        site->last_height = site->comparisons;
    }
    site->last_ordinal = thread->last_ordinal = ledger->ordinal;
}

void steps_note_creation(struct ledger *ledger, struct thread *thread, struct block *block)
{
    const struct clock *clock = clock_of(thread, block->site);

    note_birth(ledger, thread, block->site, creation_of(block)->size);
    block->step = clock->step;
    block->process_step = ledger->clock.step;
    block->companion = clock->companion;
    block->count_before = (uint32_t)block->site->live_count;
}

/* `keeper` is the clock whose next step will tell the block's age. */
static inline void note_death(struct thread *thread, struct site *site, struct clock *keeper,
                              uint32_t free_stack)
{
    struct clock *objects = &thread->clocks[OBJECT_CLOCK];

    site->last_free_stack = free_stack;
    if (site->traits & TRAIT_DRAFT)
        return;
    objects->is_due = keeper->is_due = true;
    clock_of(thread, site)->companion = objects->companion = site->number;
}

void steps_note_end(struct ledger *ledger, struct block *block, uint32_t free_stack)
{
    struct thread *thread = block->item.thread;
    struct clock *keeper = thread->has_ended ? &ledger->clock : clock_of(thread, block->site);

    block->item.next = keeper->late_frees;
    keeper->late_frees = item_hold(&block->item);
    keeper->late_count++;
    note_death(thread, block->site, keeper, free_stack);
}

void steps_note_brief(struct ledger *ledger, struct thread *thread, struct site *site, uint64_t size,
                      uint32_t free_stack)
{
    ledger->ordinal++;
    note_birth(ledger, thread, site, size);
    note_death(thread, site, &thread->clocks[MEMORY_CLOCK], free_stack);
    site->lifetimes[0] += site->lifetimes[0] < UINT32_MAX;
}

static void mark_step(struct ledger *ledger)
{
    if (ledger->marked++)
        ledger->longest_marked = MAX(ledger->longest_marked, ledger->ordinal - ledger->last_mark);
    else
        ledger->first_mark = ledger->ordinal;
    ledger->last_mark = ledger->ordinal;
}

static void begin_range(struct ledger *ledger, struct thread *thread, uint32_t text)
{
    if (thread->loop_ranges++)
        return;
    if (text && (text == thread->outer_ranges[0] || text == thread->outer_ranges[1]))
        begin_step(ledger, thread);
    thread->outer_ranges[1] = thread->outer_ranges[0];
    thread->outer_ranges[0] = text;
}

static void count_launches(struct ledger *ledger, struct thread *thread, uint64_t count)
{
    thread->launches += count;
    if (!thread->has_costly_objects)
        return;
    advance(ledger, &thread->clocks[OBJECT_CLOCK]);
    thread->clocks[OBJECT_CLOCK].step += (uint32_t)MIN(count, MOST_STEPS_AT_ONCE);
}

void steps_apply(struct ledger *ledger, struct thread *thread, const struct event *event)
{
    bool tells_of_loop = !(event->size & (RANGE_FOR_PROFILER | RANGE_OF_PROCESS));

    switch (event->operation) {
    case OPERATION_STEP:
        mark_step(ledger);
        thread->marked_steps_seen = ledger->marked;
        begin_step(ledger, thread);
        break;
    case OPERATION_LAUNCHES:
        count_launches(ledger, thread, (event->size + 1) / 2);
        break;
    case OPERATION_PLAN_RUN:
        if (ledger->has_new_plan && ledger->plan_run_count < KEPT_PLAN_RUNS)
            ledger->plan_runs[ledger->plan_run_count++] = ledger->ordinal;
        ledger->has_new_plan = false;
        break;
    case OPERATION_RANGE_BEGIN:
        if (tells_of_loop)
            begin_range(ledger, thread, (uint32_t)event->other);
        break;
    case OPERATION_RANGE_END:
        thread->loop_ranges -= thread->loop_ranges > 0 && tells_of_loop;
        break;
    }
}
