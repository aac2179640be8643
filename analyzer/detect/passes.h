/* One forward pass through a deep model adds a tensor at each layer, just as a loop that leaks does. */
#ifndef ANALYZER_PASSES_H
#define ANALYZER_PASSES_H

#include "detect/survivors.h"

/* Whether one call of a model can account for all the survivors of `paths`. `all` has every path. */
bool is_one_forward_pass(const GPtrArray *paths, const GPtrArray *all);

#endif
