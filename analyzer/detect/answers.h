/* Follows each failure for want of memory until its thread has retried the request, or has given it up.
 * retries.c gathers the outcomes, and judges them. */
#ifndef ANALYZER_ANSWERS_H
#define ANALYZER_ANSWERS_H

#include "detect/analysis.h"
#include "detect/routine.h"

/* The free that most likely answered a failure. */
struct relief {
    enum {
        NO_RELIEF,
        BY_OWN_THREAD,
        BY_OTHER_THREAD,
    } source;
    uint32_t stack;
    const struct site *site; /* NULL if the block is older than the trace, or another thread freed it */
    uint64_t ordinal;        /* of the block */
    uint64_t blocks;         /* of that site, that the thread has freed since the failure */
};

/* A block of the refused size that came after a relief. */
struct retry {
    const struct site *site;
    struct relief relief;
    uint32_t failure_stack;
    uint64_t bytes, time, driver_time;
    bool is_late;            /* other work came first, and nothing shows it to be the same request */
    bool follows_collection; /* the thread had to free a pool's block before a driver served it */
    bool follows_old_block;  /* the relief's, which can be no part of the failed request */
    bool follows_undoing;    /* the relief freed only the newest few of its site's blocks */
};

/* Who is told of the outcomes. A request is given up if its call goes on with another size, or if the pool
 * that made it fails. */
struct outcome_listener {
    void *state;
    void (*retried)(void *state, const struct retry *retry);
    void (*given_up)(void *state, const struct relief *relief);
};

struct answers;

/* Returns a watch over no failures yet. It reads `routine`, which the caller keeps up to date. */
struct answers *answers_start(const struct analysis *analysis, const struct routine *routine,
                              struct outcome_listener listener);
/* These three take what the model's observers hear, from the first failure on. The first returns whether the
 * block is a retry's, and the second whether the free answers a failure. */
bool answers_allocated(struct answers *answers, const struct block *block, const struct event *event);
bool answers_freed(struct answers *answers, const struct block *block, const struct event *event);
void answers_ran_out(struct answers *answers, const struct event *event);
void answers_free(struct answers *answers);

#endif
