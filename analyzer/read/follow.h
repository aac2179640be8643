/* Reading a run while it goes on: each event once, and new processes as they start. */
#ifndef ANALYZER_FOLLOW_H
#define ANALYZER_FOLLOW_H

#include "read/source.h"

/* Looks for what is new in the job's traces and beside them. stream_resume() then gives those events. */
void follow_refresh(struct job *job, char *const *paths);
/* Whether a later run has put its trace where the job's first one was. */
bool follow_is_replaced(const struct job *job);

/* For source.c: takes the events that came from the ring before out of the chunk just read. */
void follow_drop_seen(struct source *source);

#endif
