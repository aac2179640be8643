/* A leak stops growing once it has filled the device, while a service may catch each error and go on. */
#ifndef ANALYZER_STARVATION_H
#define ANALYZER_STARVATION_H

#include "detect/trend.h"

enum starvation {
    NOT_STARVED,
    /* Only the line's own requests failed, as those of a cache do that takes whatever fits. */
    LINE_WAS_REFUSED,
    WORK_WAS_STARVED,
};

/* Whether `bytes` from `site` could be what the request lacked. A pool gets past many of a driver's refusals
 * by emptying itself, so its blocks go by the failures of pools. */
static inline bool shortage_may_follow_from(const struct shortage *shortage, const struct site *site,
                                            uint64_t bytes)
{
    return shortage->device == site->device && shortage->size <= bytes &&
           shortage->is_of_pool == (site->heap != NULL);
}

/* Returns whether the sample's survivors filled the device, so that requests failed from then on. If so, it
 * leaves only those that came before the first such failure. */
enum starvation sample_cut_at_starvation(struct sample *sample);

#endif
