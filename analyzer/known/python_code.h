/* Which Python code is the user's, and what a line of it says. */
#ifndef ANALYZER_PYTHON_CODE_H
#define ANALYZER_PYTHON_CODE_H

#include "known/frames.h"

/* Takes the file of a code object, or NULL. Returns whether it names text that a program compiled, such as
 * <string>, as opposed to a file or to what a person typed at a prompt. */
bool is_generated_python(const char *path);

/* Takes the file of a code object, or NULL. Returns whether it is part of an interpreter's standard library.
 */
bool is_in_python_library(const char *path);

/* A script given by `python -c` has the file <string>, like most generated code. This marks its frames in
 * `frames`, a stack of `job`, as the user's. */
void claim_script_frames(GArray *frames, const struct job *job);

/* Whether the stack is that of a worker process of a multiprocessing.Pool. */
bool is_run_by_python_pool(const GArray *frames);

/* Whether a line of source drops references on purpose, as `del`, `.clear()` and `items = []` do. */
bool python_statement_drops(const char *line);

/* Whether a line of source runs the cycle collector. */
bool python_statement_collects(const char *line);

/* Whether a line of source assigns a value that it has detached as a whole, and that so keeps no graph. */
bool python_statement_detaches(const char *line);

/* Whether a line of source, which may be NULL, makes a tensor that takes gradients. */
bool python_line_makes_parameter(const char *line);

/* Whether it does, or has a word that in a constructor speaks for a weight. */
bool python_line_may_make_weight(const char *line);

#endif
