/* Requests that ran out of memory, and succeeded once the program had freed blocks that it had no other plan
 * to free. thrash.c decides whether there are enough for a `flush-retry`. */
#ifndef ANALYZER_RETRIES_H
#define ANALYZER_RETRIES_H

#include "detect/analysis.h"
#include "detect/cycles.h"

struct retries;

/* Returns a record of no retries yet. */
struct retries *retries_start(const struct analysis *analysis);
/* These three take what the model's observers hear. The first returns whether the block is a retry's.
 * `burst` is what cycles_freed() has returned. */
bool retries_allocated(struct retries *retries, const struct block *block, const struct event *event);
void retries_freed(struct retries *retries, const struct block *block, const struct event *event,
                   uint64_t burst);
void retries_ran_out(struct retries *retries, const struct event *event);
/* Returns a new array of the struct loop in which room was made for the refused request. */
GPtrArray *retries_judge(const struct retries *retries);
void retries_free(struct retries *retries);

/* Whether a garbage collector made a free, as the names in its stack or the user's line of Python show. */
bool runs_garbage_collector(struct symbols *symbols, uint32_t stack);

#endif
