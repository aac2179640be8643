/* A queue whose producer outruns its consumer. Each block is freed in its turn, so none is old enough to
 * count as a leak. */
#ifndef ANALYZER_BACKLOG_H
#define ANALYZER_BACKLOG_H

#include "detect/survivors.h"

/* Whether the path's survivors wait in a queue that was still getting longer at the end. */
bool is_backlog(const struct path *path);

#endif
