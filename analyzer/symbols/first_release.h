/* Stacks as gputrace 0.1.0 read them, which its baselines' fingerprints were made from. */
#ifndef ANALYZER_FIRST_RELEASE_H
#define ANALYZER_FIRST_RELEASE_H

#include "symbols/symbols.h"

/* Returns a new array like that of symbols_of(), with that release's frames, names and owners. */
GArray *first_release_frames(struct symbols *symbols, uint32_t stack_id);

#endif
