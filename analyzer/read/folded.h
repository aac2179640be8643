/* A trace whose oldest events are folded, and one that is folded while it is read. */
#ifndef ANALYZER_READ_FOLDED_H
#define ANALYZER_READ_FOLDED_H

#include "read/source.h"

/* The warning on one trace's coarse part has these words. */
#define COARSE_FOR_ITS_FIRST " is coarse for its first "

/* Each reads the payload of its chunk, and returns false if that makes no sense. */
bool folded_read_header(struct source *source, struct cursor payload);
bool folded_read_rows(struct source *source, struct cursor payload);

/* Notes a gap if --at asks for a moment of which the trace no longer has the blocks. */
void folded_note_cut(struct source *source);

/* Returns the latest time that lies in the folded part of a selected process, or 0 if none was folded. */
uint64_t job_coarse_until(const struct job *job);

/* Returns a descriptor of the file that has taken the trace's name in a fold, or -1 if none has. */
int folded_open_successor(const struct source *source);

/* Moves a follower on to the trace's successor, if it has read all that was folded there. */
void folded_follow(struct source *source);

#endif
