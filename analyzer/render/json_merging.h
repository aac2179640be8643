/* The keys of a JSON report that let `merge` judge and word it again without the traces. */
#ifndef ANALYZER_JSON_MERGING_H
#define ANALYZER_JSON_MERGING_H

#include "gate/verdict.h"
#include "render/json_parts.h"

/* Adds those keys to `document`, which has the report's findings already. */
void json_for_merging(cJSON *document, const struct report *report);

#endif
