/* Who frees a block, and how a user of each language and library is told to. */
#ifndef ANALYZER_FREEING_H
#define ANALYZER_FREEING_H

#include "known/frames.h"

/* Whether the code that allocated from this stack is the user's to mend. In Python and Java that is so only
 * where their own code calls the driver through a thin binding; otherwise a library's object holds the block.
 */
bool user_can_free(const GArray *frames);
/* Whether a library decided to make the call, and did not merely pass on one of the user's. */
bool is_made_by_library(const GArray *frames);

/* Whether the block belongs to a Python object in a worker of `multiprocessing`, which ends without running
 * any finalizer. */
bool is_object_of_python_worker(const GArray *frames);

/* Whether a library's object made this call, and will undo it when it is destroyed. */
bool is_called_by_wrapper(const GArray *frames);

/* Returns what to do about a block from this stack, as a sentence without its full stop. `call` made it,
 * and `free_functions` are those of its kind; both may be NULL if `is_wrapped`, which says that a library's
 * object is known to hold the block. */
char *how_to_free(const GArray *frames, const char *call, const char *free_functions, bool is_wrapped);

/* Whether the user's line is in a Python or Java constructor. */
bool is_in_constructor(const GArray *frames);

#endif
