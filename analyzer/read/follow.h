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

/* For source.c: takes the events that came from the ring before out of the chunk just read. A release that
 * has since got its result becomes that. */
void follow_drop_seen(struct source *source);

/* The rest is for the reading of the ring. A release that was taken while its call was under way may be
 * amended later, and must then be looked at again. */

/* Returns the first position that the next look at the ring needs. */
uint64_t follow_first_needed(const struct source *source);
/* Notes that this slot's event is being taken. */
void follow_take_slot(struct source *source, const struct ring_slot *slot);
/* Takes a slot whose event was taken before. Returns whether it has been amended since. */
bool follow_finds_amended(struct source *source, const struct ring_slot *slot);

#endif
