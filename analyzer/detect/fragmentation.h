/* A pool that fails although it keeps much idle, because small blocks pin its slabs. */
#ifndef ANALYZER_FRAGMENTATION_H
#define ANALYZER_FRAGMENTATION_H

#include "detect/analysis.h"

/* Returns the free memory of the device that a pool could have taken at the failure. */
uint64_t room_beside_pool(const struct failure *failure, uint64_t capacity);

/* Whether a pool's own request would have fitted, had its idle memory been in one piece. */
bool failed_of_fragmentation(const struct failure *failure, uint64_t capacity);

/* Whether little would have been left after such a request, so that the next may well have failed. */
bool would_hardly_have_fitted(const struct failure *failure, uint64_t capacity);

/* Adds what a pool had in use and reserved at its failure, and its largest gap, to the failure's finding. */
void tell_of_pool_at_failure(struct finding *finding, const struct failure *failure);

/* Adds the sentences that blame fragmentation. */
void tell_of_fragmentation(struct analysis *analysis, struct finding *finding, const struct failure *failure);

/* Adds a `fragmented` finding on the line that pins most, unless there is one already. */
void add_fragmented(struct analysis *analysis, const struct failure *failure);

#endif
