/* A loop that converts a data set in place makes one line grow while another shrinks. The program's memory
 * does not grow. */
#ifndef ANALYZER_REPLACING_H
#define ANALYZER_REPLACING_H

#include "detect/survivors.h"

/* Whether the survivors of `paths`, which are one line's, took the places of older blocks one by one. `all`
 * has every path. */
bool replaces_older_blocks(const struct model *model, const GPtrArray *paths, const GPtrArray *all);

#endif
