/* Why a block that the program did release is still there. */
#ifndef ANALYZER_KEEPERS_H
#define ANALYZER_KEEPERS_H

#include "detect/analysis.h"

/* Maps each block that a live view keeps alive to one such view. */
GHashTable *keepers_index(struct model *model);

/* Adds the retain, view or map to blame for `block`, with a sentence the first time. */
void keepers_explain(struct analysis *analysis, GHashTable *index, struct finding *finding,
                     const struct block *block);

#endif
