/* Why a block that the program did release is still there: a retain, a view or a map. */
#ifndef ANALYZER_REFERENCES_H
#define ANALYZER_REFERENCES_H

#include "detect/analysis.h"

/* Returns an index of the live views, by the block that they keep alive. */
GHashTable *references_index_views(struct model *model);

/* Adds the retain, view or map to blame for `block` to the finding, with a sentence the first time. */
void references_explain(struct analysis *analysis, GHashTable *index, struct finding *finding,
                        const struct block *block);

#endif
