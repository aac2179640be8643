/* The clocks by which blocks age. They run on the events that are left out, so the ledger must keep them
 * itself. The rules are those of analyzer/model/steps.c, which explains them, and a test holds the two
 * together. Those for a block's birth and end are in counting.h. */
#ifndef SHIM_LEDGER_STEPS_H
#define SHIM_LEDGER_STEPS_H

#include "ledger/accounts.h"
#include "ledger/blocks.h"

enum {
    KEPT_PLAN_RUNS = 16,
    MOST_BACKLOGS = 4,
};

enum clock_id {
    MEMORY_CLOCK,
    OBJECT_CLOCK,
    CLOCK_COUNT,
};

struct clock {
    uint32_t step, companion;
    bool is_due;
    uint32_t late_count;
    struct item *late_frees;
};

/* Late frees that a step has made old, and whose ages are yet to be counted. */
struct backlog {
    struct item *frees;
    uint32_t step;
    bool is_of_process, counts;
};

/* Takes note of the steps that other threads have marked since this one last looked. */
void steps_follow_marks(struct ledger *ledger, struct thread *thread);
/* Notes that a block has ended, and holds it until its thread goes on with its work. */
void steps_note_end(struct ledger *ledger, struct block *block, uint32_t free_stack);
/* Holds a block that has ended until the clock's next step. */
void steps_hold_late_free(struct clock *keeper, struct block *block);
/* Counts the ages of the clock's late frees, and lets go of them. */
void steps_age_late_frees(struct ledger *ledger, struct clock *clock);
/* Applies a step, a count of launches, a plan's run, or the beginning or end of a range. */
void steps_apply(struct ledger *ledger, struct thread *thread, const struct event *event);
/* Lets go of the late frees of a thread that has ended. Their ages never count. */
void steps_forget_late_frees(struct ledger *ledger, struct clock *clock);
/* Counts the age of one free of the backlog. */
void steps_continue_backlog(struct ledger *ledger);

#endif
