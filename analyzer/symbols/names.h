/* From the symbols in a binary to the names that people know functions by. */
#ifndef ANALYZER_NAMES_H
#define ANALYZER_NAMES_H

#include "read/job.h"

/* The function of Go's runtime through which a goroutine calls C. */
#define GO_CALLS_C "runtime.asmcgocall"

/* Whether `symbol` is mangled as C++ or Rust do it, and so holds the function's whole path. */
bool is_mangled(const char *symbol);

/* Returns the name of the function with this symbol, or NULL if `symbol` is NULL or empty. The name lives at
 * least as long as `job`. */
const char *function_name(struct job *job, const char *symbol);

/* The same for a function written in Go, whose dots are part of its name. */
const char *go_function_name(struct job *job, const char *symbol);

/* Takes a pointer that one of those returned, or NULL. Returns what gputrace 0.1.0 called the function, which
 * that release's baselines and suppressions hold, or NULL if it had no other name for it. */
const char *former_name(const char *name);

#endif
