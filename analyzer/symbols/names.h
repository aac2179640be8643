/* From the symbols in a binary to the names that people know functions by. */
#ifndef ANALYZER_NAMES_H
#define ANALYZER_NAMES_H

#include "read/job.h"

/* Whether `symbol` is mangled as C++ or Rust do it, and so holds the function's whole path. */
bool is_mangled(const char *symbol);

/* Returns the name of the function with this symbol, or NULL if `symbol` is NULL or empty. The name lives at
 * least as long as `job`. */
const char *function_name(struct job *job, const char *symbol);

/* Takes a pointer that function_name() returned. For a Rust function it returns what gputrace 0.1.0 called
 * it, which that release's baselines and suppressions hold. For any other pointer it returns NULL. */
const char *former_name(const char *name);

#endif
