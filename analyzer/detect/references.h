/* Why a block that the program did release is still there: a retain, a view or a map. */
#ifndef ANALYZER_REFERENCES_H
#define ANALYZER_REFERENCES_H

#include "detect/analysis.h"

/* Returns a table from each block that a live view keeps alive to one such view. */
GHashTable *references_index_views(struct model *model);

/* Adds the retain, view or map to blame for `block` to the finding, with a sentence the first time. */
void references_explain(struct analysis *analysis, GHashTable *views, struct finding *finding,
                        const struct block *block);

#endif
