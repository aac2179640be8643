/* A leak stops growing once it has filled the device, and a service may catch each error and go on for long.
 */
#ifndef ANALYZER_STARVATION_H
#define ANALYZER_STARVATION_H

#include "detect/trend.h"

enum starvation {
    NOT_STARVED,
    /* Only the line's own requests failed, as those of a cache do that takes whatever fits. */
    LINE_WAS_REFUSED,
    WORK_WAS_STARVED,
};

/* Returns whether the sample's survivors filled the device, so that requests failed from then on. If so, it
 * leaves only those that came before the first such failure. */
enum starvation sample_cut_at_starvation(struct sample *sample);

#endif
