/* The notes of a folded trace, which tell the model what the events that were left out had done. */
#ifndef ANALYZER_MODEL_FOLDED_H
#define ANALYZER_MODEL_FOLDED_H

#include "gputrace/fold.h"
#include "model/model.h"

/* Applies a note of `process`. */
void folded_apply(struct model *model, struct process_state *process, const struct event *note);

/* Gives a new block the birth that the last note told of. Its process must have had notes. */
void folded_note_creation(struct block *block);

/* Returns the bytes of the blocks that were live at the process's present reading, and were left out. */
uint64_t folded_missing_bytes(const struct process_state *process);

/* Returns how many of the process's failures for want of memory were left out. */
uint64_t folded_missing_shortages(const struct process_state *process);

/* Returns the most that the process can have held on the device at a time in its coarse part. */
uint64_t folded_most_held_near(const struct process_state *process, uint16_t device, uint64_t time);

/* Frees what the notes of a process have left. */
void folded_state_free(struct folded_state *folded);

#endif
