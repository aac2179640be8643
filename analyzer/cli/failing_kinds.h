/* The lists of --fail-on. */
#ifndef ANALYZER_FAILING_KINDS_H
#define ANALYZER_FAILING_KINDS_H

#include "detect/finding.h"

/* What the lists so far have said. It starts as all zeros. */
struct kind_choices {
    struct kind_set named, failing; /* `failing` counts only for the kinds that were named */
    bool replaces_default;          /* some list had no signs */
};

/* Adds one list, such as "growing,fatal" or "+held,-objects". The last word on a kind counts. Returns false
 * after a complaint. */
bool kind_choices_read(struct kind_choices *choices, const char *list);

/* Sets `failing` to the kinds that fail after these choices. Returns false after a complaint if none does. */
bool kind_choices_resolve(const struct kind_choices *choices, struct kind_set *failing);

#endif
