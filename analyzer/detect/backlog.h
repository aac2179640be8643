/* Lines that hold ever more blocks, although each is freed before it is old enough to count as a leak. */
#ifndef ANALYZER_BACKLOG_H
#define ANALYZER_BACKLOG_H

#include "detect/survivors.h"

/* Whether the path's survivors wait in a queue that was still getting longer at the end. */
bool is_backlog(const struct path *path);

/* Whether the path frees blocks as it goes, but its count of live ones kept reaching new heights. */
bool keeps_climbing(const struct path *path);

#endif
