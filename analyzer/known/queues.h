/* How the users of each API and library wait for queued commands. */
#ifndef ANALYZER_QUEUES_H
#define ANALYZER_QUEUES_H

#include "known/frames.h"

/* Returns what a program that allocates from this stack calls to wait, such as "clFinish". `api` is a kind's.
 */
const char *how_to_wait(const char *api, const GArray *frames);

#endif
