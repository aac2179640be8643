/* Reading a run while it goes on: each event once, and new processes as they start. */
#ifndef ANALYZER_FOLLOW_H
#define ANALYZER_FOLLOW_H

#include "read/source.h"

/* Looks for what is new in the job's traces and beside them. stream_resume() then gives those events. */
void follow_refresh(struct job *job, char *const *paths);
/* Whether one of the job's traces was folded faster than it was read. */
bool follow_is_overtaken(const struct job *job);
/* Whether that is so, or a later run has put its trace where the job's first one was. Either way the job must
 * be opened again. */
bool follow_is_replaced(const struct job *job);

/* Returns the position after the newest whole event that the last refresh found in the ring, or 0. */
uint64_t follow_newest_position(const struct source *source);
/* Whether the events before that position have been given, or never will be. */
bool follow_has_reached(const struct source *source, uint64_t position);

/* For source.c: takes the events that came from the ring before out of the chunk just read. */
void follow_drop_seen(struct source *source);

#endif
