/* In C++ an object that lasts for all of the work frees what it holds in the end, forgotten blocks too. */
#ifndef ANALYZER_FORGOTTEN_H
#define ANALYZER_FORGOTTEN_H

#include "detect/growth.h"

/* Whether such an object freed the growth's blocks, and they do not look like results that were gathered. */
bool was_forgotten_in_owner(struct symbols *symbols, const struct growth *growth);

#endif
