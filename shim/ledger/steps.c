#include "ledger/steps.h"

#include "gputrace/ranges.h"
#include "ledger/counting.h"

enum {
    MOST_STEPS_AT_ONCE = 1 << 24,
    AGED_AT_ONCE = 1024,
};

static inline void count_age(struct ledger *ledger, struct backlog *backlog)
{
    struct block *block = (struct block *)backlog->frees;
    uint32_t born = backlog->is_of_process ? block->birth.process_step : block->birth.step;

    *lifetimes_at(block->site, backlog->step - born) += backlog->counts;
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

void steps_age_late_frees(struct ledger *ledger, struct clock *clock)
{
    let_late_frees_go(ledger, clock, true);
}

static void begin_step(struct ledger *ledger, struct thread *thread)
{
    for (unsigned id = 0; id < CLOCK_COUNT; id++)
        thread->clocks[id].is_due = true;
    ledger->clock.is_due = true;
}

void steps_follow_marks(struct ledger *ledger, struct thread *thread)
{
    thread->marked_steps_seen = ledger->marked;
    for (unsigned id = 0; id < CLOCK_COUNT; id++)
        thread->clocks[id].is_due |= thread->clocks[id].companion != 0;
    ledger->clock.is_due = true;
}

void steps_hold_late_free(struct clock *keeper, struct block *block)
{
    block->item.next = keeper->late_frees;
    keeper->late_frees = item_hold(&block->item);
}

void steps_note_end(struct ledger *ledger, struct block *block, uint32_t free_stack)
{
    struct thread *thread = block->item.thread;
    struct clock *keeper = thread->has_ended ? &ledger->clock : clock_of(thread, block->site->class);

    steps_hold_late_free(keeper, block);
    note_death(thread, block->site, block->site->class, keeper, free_stack);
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
